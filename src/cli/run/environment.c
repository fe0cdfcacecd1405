/* The variables that make a program load the provider. */
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/layout.h"
#include "invocation/command.h"
#include "run/program.h"

#define VERBS_LIBRARY "libibverbs.so.1"

/* Puts an entry first or last in a list, unless an outer run has put it there. */
static bool add_entry(const char *name, const char *entry, bool first)
{
    const char *old = getenv(name);
    size_t length = strlen(entry);
    char *list;

    if (!old || !*old)
        return setenv(name, entry, true) == 0;
    for (const char *at = old; (at = strstr(at, entry)); at++)
        if ((at == old || strchr(": ", at[-1])) && strchr(": ", at[length]))
            return true;
    if (asprintf(&list, "%s:%s", first ? entry : old, first ? old : entry) < 0)
        return false;
    bool added = setenv(name, list, true) == 0;

    free(list);
    return added;
}

static bool has_conda_verbs(const char *prefix, char library[PATH_MAX])
{
    return prefix && snprintf(library, PATH_MAX, "%s/conda-meta", prefix) < PATH_MAX &&
           !access(library, F_OK) &&
           snprintf(library, PATH_MAX, "%s/lib/" VERBS_LIBRARY, prefix) < PATH_MAX &&
           !access(library, R_OK);
}

/* A conda program's vendor libraries need the private symbols of its own libibverbs. */
static bool find_conda_verbs(const char *program, char library[PATH_MAX])
{
    char path[PATH_MAX];

    return (program_find(program, path) && has_conda_verbs(dirname(dirname(path)), library)) ||
           has_conda_verbs(getenv("CONDA_PREFIX"), library);
}

int program_set_environment(const char *program, const char *socket_path)
{
    char folder[PATH_MAX], library[PATH_MAX + sizeof(VERBS_LIBRARY)], conda[PATH_MAX],
        socket[PATH_MAX];
    int error = layout_find(LAYOUT_PROVIDER, folder);

    if (error)
        return fail(EXIT_FAILED, "cannot find the provider's folder: %s", strerror(-error));
    snprintf(library, sizeof(library), "%s/" VERBS_LIBRARY, folder);
    if (access(library, R_OK))
        return fail(EXIT_FAILED, "cannot read %s: %s", library, strerror(errno));
    /* LD_PRELOAD ends a name at a space, but finds a bare one through LD_LIBRARY_PATH. */
    const char *preload = strchr(folder, ' ') ? VERBS_LIBRARY : library;

    if (strpbrk(folder, ":;"))
        return fail(EXIT_FAILED, "the loader cannot use %s; move rnic to a path without ':' or ';'",
                    folder);
    /* Last, since a sanitizer's runtime has to come first. */
    if (!add_entry("LD_LIBRARY_PATH", folder, true) || !add_entry("LD_PRELOAD", preload, false) ||
        (find_conda_verbs(program, conda) && !add_entry("LD_PRELOAD", conda, false)) ||
        setenv("RNIC_SOCKET", realpath(socket_path, socket) ? socket : socket_path, true))
        return fail(EXIT_FAILED, "cannot set the environment: %s", strerror(errno));
    return EXIT_DONE;
}
