/* The known differences from rxe, each with the rule that decides it. */
#ifndef TESTS_DIFFERENTIAL_RULINGS_H
#define TESTS_DIFFERENTIAL_RULINGS_H

#include "step.h"

/* Returns why our value of the field is right although rxe's differs, or NULL. */
const char *find_ruling(const struct step *step, enum field field, int64_t ours);

#endif
