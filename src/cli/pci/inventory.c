/* Describes MANA functions from sysfs, with no help from the daemon. */
#include "pci/inventory.h"

#include <glob.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mana/registers.h"

bool pci_is_mana(const struct pci_function *function)
{
    return mana_is_function(function->vendor, function->device);
}

bool pci_is_with_vfio(const struct pci_function *function)
{
    return !strcmp(function->driver, "vfio-pci");
}

/* vfio-pci enables a function when it is first opened, and disables it at the last close. */
bool pci_is_open(const struct pci_function *function)
{
    char line[PCI_NAME_SIZE];

    return pci_is_with_vfio(function) &&
           strtoul(pci_read_line(function, "enable", line), NULL, 10) > 0;
}

struct pci_interface pci_interface(const struct pci_function *function)
{
    struct pci_interface interface = {0};
    char path[PATH_MAX];
    char flags[PCI_NAME_SIZE];
    glob_t found = {0};

    glob(pci_path(function, "net/*", path), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !interface.up; i++) {
        snprintf(interface.name, sizeof(interface.name), "%s", basename(found.gl_pathv[i]));
        snprintf(path, sizeof(path), "net/%s/flags", interface.name);
        interface.up = strtoul(pci_read_line(function, path, flags), NULL, 16) & IFF_UP;
        snprintf(path, sizeof(path), "net/%s/master", interface.name);
        pci_read_link(function, path, interface.master);
    }
    globfree(&found);
    return interface;
}

static json_t *text_or_null(const char *text)
{
    json_t *value = *text ? json_string(text) : NULL;

    return value ? value : json_null();
}

/* What `iommu auto` would choose, or "none". */
static const char *interface_to_iommu(const struct pci_function *function)
{
    if (function->no_iommu || !*function->group)
        return "none";
    if (!pci_is_with_vfio(function))
        return NULL;
    return *function->node ? "iommufd" : "type1";
}

json_t *pci_describe(const struct pci_function *function)
{
    struct pci_interface interface = pci_interface(function);

    return json_pack("{ss so si so so ss? so sb}", "address", function->address, "pci_id",
                     json_sprintf("%04x:%04x", function->vendor, function->device), "revision",
                     function->revision, "driver", text_or_null(function->driver), "iommu_group",
                     *function->group ? json_integer(strtol(function->group, NULL, 10))
                                      : json_null(),
                     "iommu", interface_to_iommu(function), "netdev", text_or_null(interface.name),
                     "in_use", interface.up || pci_is_open(function));
}

json_t *pci_describe_all(void)
{
    json_t *rows = json_array();
    glob_t found = {0};

    glob(PCI_DEVICES "/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct pci_function function;

        if (!pci_read(basename(found.gl_pathv[i]), &function) && pci_is_mana(&function))
            json_array_append_new(rows, pci_describe(&function));
    }
    globfree(&found);
    return rows;
}
