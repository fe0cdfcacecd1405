/* Looks in sysfs for the RDMA device of an interface's PCI function. */
#include "offload/offload.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "invocation/command.h"

static void describe(const char *netdev, char *path, struct offload *offload)
{
    char function[PATH_MAX];

    snprintf(offload->finding, sizeof(offload->finding),
             "%.16s has the kernel's RDMA device %.64s, which with RoCE on takes UDP port 4791 in "
             "hardware, so a software adapter there hears nothing",
             netdev, basename(path));
    const char *address =
        realpath(dirname(dirname(path)), function) ? basename(function) : "ADDRESS";

    snprintf(offload->cure, sizeof(offload->cure),
             "use another interface; or on a ConnectX, 'devlink dev param set pci/%.32s name "
             "enable_roce value false cmode driverinit' and 'devlink dev reload pci/%.32s'",
             address, address);
}

bool offload_find(const char *netdev, struct offload *offload)
{
    /* A VLAN, a bond, or a VM's synthetic interface over its virtual function. */
    static const char *const depths[] = {"", "lower_*/", "lower_*/lower_*/"};
    char pattern[128];
    bool found = false;

    for (size_t i = 0; !found && !strpbrk(netdev, "*?[\\/") && i < ARRAY_SIZE(depths); i++) {
        glob_t matches;

        snprintf(pattern, sizeof(pattern), "/sys/class/net/%.16s/%sdevice/infiniband/*", netdev,
                 depths[i]);
        if ((found = glob(pattern, 0, NULL, &matches) == 0))
            describe(netdev, matches.gl_pathv[0], offload);
        globfree(&matches);
    }
    return found;
}

void offload_warn(const char *netdev)
{
    struct offload offload;

    if (netdev && offload_find(netdev, &offload))
        remark("%s; %s", offload.finding, offload.cure);
}
