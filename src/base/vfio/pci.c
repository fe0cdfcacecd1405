/* Finds PCI functions in sysfs, and judges their IOMMU groups. */
#include "base/vfio/pci.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

PRINTF_LIKE(3, 4) static int refuse(int error, char *reason, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(reason, PCI_REASON_SIZE, format, args);
    va_end(args);
    return error;
}

const char *pci_path(const struct pci_function *function, const char *file, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, PCI_DEVICES "/%s/%s", function->address, file);
    return path;
}

char *pci_read_line(const struct pci_function *function, const char *file, char line[PCI_NAME_SIZE])
{
    char path[PATH_MAX];
    FILE *stream = fopen(pci_path(function, file, path), "re");

    if (!stream || !fgets(line, PCI_NAME_SIZE, stream))
        *line = '\0';
    if (stream)
        fclose(stream);
    line[strcspn(line, "\n")] = '\0';
    return line;
}

void pci_read_link(const struct pci_function *function, const char *link, char name[PCI_NAME_SIZE])
{
    char path[PATH_MAX];
    char target[PATH_MAX] = "";

    *name = '\0';
    if (readlink(pci_path(function, link, path), target, sizeof(target) - 1) > 0)
        snprintf(name, PCI_NAME_SIZE, "%s", basename(target));
}

static void read_node(struct pci_function *function)
{
    char pattern[PATH_MAX];
    glob_t found;

    /* Every VFIO device has the folder, but only one with a node has a device number. */
    if (glob(pci_path(function, "vfio-dev/*/dev", pattern), 0, NULL, &found))
        return;
    *strrchr(found.gl_pathv[0], '/') = '\0';
    snprintf(function->node, sizeof(function->node), "%s", basename(found.gl_pathv[0]));
    globfree(&found);
}

int pci_read(const char *address, struct pci_function *function)
{
    struct pci_function found = {0};
    char line[PCI_NAME_SIZE];

    snprintf(found.address, sizeof(found.address), "%s", address);
    if (!*pci_read_line(&found, "vendor", line))
        return -ENODEV;
    found.vendor = (uint16_t)strtoul(line, NULL, 16);
    found.device = (uint16_t)strtoul(pci_read_line(&found, "device", line), NULL, 16);
    found.revision = (uint8_t)strtoul(pci_read_line(&found, "revision", line), NULL, 16);
    pci_read_link(&found, "driver", found.driver);
    pci_read_link(&found, "iommu_group", found.group);
    read_node(&found);
    found.no_iommu = !strcmp(pci_read_line(&found, "iommu_group/name", line), "vfio-noiommu") ||
                     strstr(found.node, "noiommu");
    *function = found;
    return 0;
}

/* Takes hexadecimal digits and the character after them. */
static bool take_number(const char **text, char then, unsigned long most, unsigned long *number)
{
    size_t digits = strspn(*text, "0123456789abcdefABCDEF");

    *number = strtoul(*text, NULL, 16);
    *text += digits;
    if (!digits || *number > most || (then && **text != then))
        return false;
    *text += then != '\0';
    return true;
}

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Writes the sysfs paths that an address may mean, as a pattern. */
static bool make_pattern(const char *text, char pattern[PATH_MAX])
{
    unsigned long domain;
    unsigned long bus;
    unsigned long slot;
    unsigned long function;
    char domains[PCI_ADDRESS_SIZE] = "*";

    text = skip_spaces(text);
    if (strchr(text, ':') != strrchr(text, ':')) {
        if (!take_number(&text, ':', UINT32_MAX, &domain))
            return false;
        snprintf(domains, sizeof(domains), "%04lx", domain);
    }
    if (!take_number(&text, ':', 0xff, &bus) || !take_number(&text, '.', 0x1f, &slot) ||
        !take_number(&text, '\0', 7, &function) || *skip_spaces(text))
        return false;
    snprintf(pattern, PATH_MAX, PCI_DEVICES "/%s:%02lx:%02lx.%lx", domains, bus, slot, function);
    return true;
}

int pci_find(const char *name, struct pci_function *function, char reason[PCI_REASON_SIZE])
{
    char pattern[PATH_MAX];
    glob_t found = {0};
    int error = 0;

    if (!make_pattern(name, pattern))
        return refuse(-EINVAL, reason, "'%s' is not a PCI address, such as 7870:00:00.0", name);
    if (glob(pattern, 0, NULL, &found) || pci_read(basename(found.gl_pathv[0]), function))
        error = refuse(-ENODEV, reason,
                       "there is no PCI function %s; `rnicctl pci list` shows the MANA functions",
                       name);
    else if (found.gl_pathc > 1)
        error = refuse(-EINVAL, reason, "%s could be %s or %s; give the domain too", name,
                       basename(found.gl_pathv[0]), basename(found.gl_pathv[1]));
    globfree(&found);
    return error;
}

int pci_check_iommu(const struct pci_function *function, char reason[PCI_REASON_SIZE])
{
    if (function->no_iommu)
        return refuse(-EPERM, reason,
                      "%s is in no-IOMMU mode, where it can write to any memory; to accept that, "
                      "give the link `iommu none`",
                      function->address);
    if (!*function->group)
        return refuse(-ENODEV, reason,
                      "%s has no IOMMU group; turn the IOMMU on in the firmware and the kernel "
                      "(intel_iommu=on), or, on a machine that has none, use `rnicctl pci bind %s "
                      "--no-iommu`",
                      function->address, function->address);
    return 0;
}

/* These drivers do no DMA of their own, so the kernel lets VFIO have the rest of their group. */
static bool leaves_group_free(const char *driver)
{
    return !*driver || strstr(driver, "vfio") || !strcmp(driver, "pci-stub") ||
           !strcmp(driver, "pcieport");
}

int pci_check_group(const struct pci_function *function, char reason[PCI_REASON_SIZE])
{
    char pattern[PATH_MAX];
    glob_t members = {0};
    int error = 0;

    glob(pci_path(function, "iommu_group/devices/*", pattern), 0, NULL, &members);
    for (size_t i = 0; i < members.gl_pathc && !error; i++) {
        struct pci_function other;

        if (pci_read(basename(members.gl_pathv[i]), &other) ||
            !strcmp(other.address, function->address) || leaves_group_free(other.driver))
            continue;
        error = refuse(-EBUSY, reason,
                       "%s shares IOMMU group %s with %s, which the driver %s has; unbind that "
                       "function too, or move one of them to a slot with a group of its own",
                       function->address, function->group, other.address, other.driver);
    }
    globfree(&members);
    return error;
}
