/* The known differences from rxe, each with the rule that decides it. */
#include "rulings.h"

const char *find_ruling(const struct step *step, enum field field, const struct observation *ours,
                        const struct observation *theirs)
{
    (void)step, (void)field, (void)ours, (void)theirs;
    return NULL;
}
