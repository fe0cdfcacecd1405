/* The two layouts, as paths below a root: the build folder's and the installed one. */
#include "base/layout.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/macros.h"

static const char *const files[] = {
    [LAYOUT_DAEMON] = "rnicd", [LAYOUT_ADAPTER] = "rnic-adapter",   [LAYOUT_CLI] = "rnicctl",
    [LAYOUT_PROVIDER] = ".",   [LAYOUT_SELFTEST] = "rnic-selftest", [LAYOUT_CHECK] = ".",
};

static const char *const layouts[][ARRAY_SIZE(files)] = {
    {"src/driver", "src/adapter", "src/cli", "src/provider", "src/cli/selftest", "src/check"},
    {RNIC_BINDIR, RNIC_BINDIR, RNIC_BINDIR, RNIC_PROVIDERDIR, RNIC_PROVIDERDIR, RNIC_PROVIDERDIR},
};

int layout_find_from(enum layout_part self, const char *folder, enum layout_part part,
                     char path[PATH_MAX])
{
    size_t length = strlen(folder);

    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
        size_t tail = strlen(layouts[i][self]);
        char candidate[PATH_MAX];

        if (tail > length || strcmp(folder + length - tail, layouts[i][self]) != 0)
            continue;
        if (snprintf(candidate, sizeof(candidate), "%.*s%s/%s", (int)(length - tail), folder,
                     layouts[i][part], files[part]) >= (int)sizeof(candidate))
            return -ENAMETOOLONG;
        return realpath(candidate, path) ? 0 : -errno;
    }
    return -ENOENT;
}

int layout_find(enum layout_part part, char path[PATH_MAX])
{
    char program[PATH_MAX];
    int error = -ENOENT;

    /* Without /proc, the name that it was started by: none of the three changes its folder. */
    // NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval() gives a pointer so
    if (!realpath("/proc/self/exe", program) && !realpath((char *)getauxval(AT_EXECFN), program))
        return -errno;
    const char *folder = dirname(program);

    for (enum layout_part self = 0; self < LAYOUT_PROVIDER && error == -ENOENT; self++)
        error = layout_find_from(self, folder, part, path);
    return error;
}
