/* Finds rnic's other files from the running one, in the build folder and in any prefix. */
#pragma once

#include <limits.h>

enum layout_part {
    LAYOUT_DAEMON,   /* rnicd */
    LAYOUT_ADAPTER,  /* rnic-adapter */
    LAYOUT_CLI,      /* rnicctl */
    LAYOUT_PROVIDER, /* the private folder that holds our libibverbs.so.1 */
    LAYOUT_SELFTEST, /* rnic-selftest */
    LAYOUT_CHECK,    /* the folder of the checker's library and rnic-check-report */
};

/* For the three programs: writes the part's absolute path. Returns 0 or a negative errno. */
int layout_find(enum layout_part part, char path[PATH_MAX]);

/* The same from any folder that holds a part, such as the provider's. */
int layout_find_from(enum layout_part self, const char *folder, enum layout_part part,
                     char path[PATH_MAX]);
