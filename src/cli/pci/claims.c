/* A claim is an empty file, whose name has the address and the mode. */
#include "pci/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "invocation/command.h"

/* Not in /run/rnic, which the daemon's user may write. dist/70-rnic.rules.in has these names too.
 */
#define CLAIMS "/run/rnic-pci"

static const char *path_of(const char *address, bool no_iommu, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, CLAIMS "/%s%s", address, no_iommu ? ".no-iommu" : "");
    return path;
}

static int fail_on(const char *path)
{
    return fail(status_for_error(-errno), "cannot change %s: %s; run this as root", path,
                strerror(errno));
}

static int remove_one(const char *address, bool no_iommu)
{
    char path[PATH_MAX];

    return unlink(path_of(address, no_iommu, path)) && errno != ENOENT ? fail_on(path) : EXIT_DONE;
}

int claim_add(const char *address, bool no_iommu)
{
    char path[PATH_MAX];

    if (mkdir(CLAIMS, 0755) && errno != EEXIST)
        return fail_on(CLAIMS);
    int fd = open(path_of(address, no_iommu, path), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

    if (fd < 0)
        return fail_on(path);
    close(fd);
    return remove_one(address, !no_iommu);
}

int claim_remove(const char *address)
{
    int status = remove_one(address, false);

    return status ? status : remove_one(address, true);
}

bool claim_exists(const char *address)
{
    char path[PATH_MAX];

    return !access(path_of(address, false, path), F_OK) ||
           !access(path_of(address, true, path), F_OK);
}
