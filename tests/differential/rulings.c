/* The known differences from rxe, each with the rule that decides it. */
#include "rulings.h"

const char *find_ruling(const struct step *step, enum field field, int64_t ours)
{
    (void)step, (void)field, (void)ours;
    return NULL;
}
