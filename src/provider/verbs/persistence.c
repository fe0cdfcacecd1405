/* A persistent flush writes pages to their file, so it is promised only where there is one. */
#include "verbs/persistence.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "extension/wqe.h"

/* The first address from `at` on that is not in a shared mapping of a file that has a name. */
static uintptr_t end_of_file_pages(FILE *maps, uintptr_t at)
{
    static const char unnamed[] = " (deleted)\n"; /* as anonymous shared memory is too */
    char *line = NULL;
    size_t room = 0;

    for (ssize_t length; (length = getline(&line, &room, maps)) > (ssize_t)sizeof(unnamed);) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

        if (end <= at)
            continue;
        if (start > at || rest[strlen(" rwx")] != 's' ||
            strcmp(line + length - strlen(unnamed), unnamed) == 0)
            break;
        at = end;
    }
    free(line);
    return at;
}

int persistence_check(struct context *context, const void *address, size_t length, unsigned access)
{
    if ((access & EXT_ACCESS_FLUSH) && !context->extended)
        return context_refuse(context, EOPNOTSUPP,
                              "access is %#x, but flush is an extension of the software adapter",
                              access);
    if (!(access & EXT_ACCESS_FLUSH_PERSISTENT))
        return 0;
    if (!host_is_used(&context->host))
        return context_refuse(context, EOPNOTSUPP,
                              "an adapter outside this machine cannot write its pages to a file");
    FILE *maps = fopen("/proc/self/maps", "re");

    if (!maps)
        return context_refuse(context, errno, "IBV_ACCESS_FLUSH_PERSISTENT needs /proc/self/maps");
    uintptr_t end = end_of_file_pages(maps, (uintptr_t)address);

    fclose(maps);
    if (end - (uintptr_t)address >= length)
        return 0;
    return context_refuse(context, EINVAL,
                          "access has IBV_ACCESS_FLUSH_PERSISTENT, but %#" PRIxPTR
                          " is not in a shared mapping of a file",
                          end);
}
