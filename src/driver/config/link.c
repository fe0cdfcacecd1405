/* Checks and compares descriptions of links. */
#include "config/link.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"

const char *const link_type_names[] = {
    [BUS_SOFT] = "soft",
    [BUS_VFIO_USER] = "vfio-user",
    [BUS_VFIO] = "vfio",
    NULL,
};

const char *const link_iommu_names[] = {
    [BUS_IOMMU_AUTO] = "auto",
    [BUS_IOMMU_IOMMUFD] = "iommufd",
    [BUS_IOMMU_TYPE1] = "type1",
    [BUS_IOMMU_NONE] = "none",
    NULL,
};

/* The name becomes a file's under /sys/class/infiniband, and a word in commands. */
static int check_name(const char *name, struct refusal *why)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    size_t length = strlen(name);

    if (!length || length >= DEVICE_NAME_SIZE || strspn(name, allowed) != length ||
        strchr("-.", name[0]))
        return refuse(why, -EINVAL,
                      "'%.64s' cannot name a link: use up to %d letters, digits, '_', '-' and '.', "
                      "and begin with neither of the last two",
                      name, DEVICE_NAME_SIZE - 1);
    return 0;
}

int link_spec_check(const struct device_spec *spec, struct refusal *why)
{
    const struct {
        const char *name;
        enum bus_type type;
        bool given, required;
    } settings[] = {
        {"pci", BUS_VFIO, spec->pci_address != NULL, true},
        {"socket", BUS_VFIO_USER, spec->socket_path != NULL, true},
        {"iommu", BUS_VFIO, spec->iommu != BUS_IOMMU_AUTO, false},
        {"group", BUS_VFIO, spec->has_group, false},
        {"extensions", BUS_SOFT, spec->no_extensions, false},
        {"vectors", BUS_SOFT, spec->vectors != 0, false},
    };
    const char *type = link_type_names[spec->type];

    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        if (settings[i].given && settings[i].type != spec->type)
            return refuse(why, -EINVAL, "'%s' is for links of type %s, and this one is %s",
                          settings[i].name, link_type_names[settings[i].type], type);
        if (!settings[i].given && settings[i].required && settings[i].type == spec->type)
            return refuse(why, -EINVAL, "a link of type %s needs '%s'", type, settings[i].name);
    }
    if (spec->max_page_size &&
        (spec->max_page_size < 4096 || !is_power_of_two(spec->max_page_size)))
        return refuse(why, -EINVAL,
                      "max_page_size is %" PRIu64 ", and must be a power of two from 4K up",
                      spec->max_page_size);
    if (spec->netdev && (!spec->netdev[0] || strlen(spec->netdev) >= IF_NAMESIZE))
        return refuse(why, -EINVAL,
                      "'%.64s' cannot be an interface: their names have 1 to %d bytes",
                      spec->netdev, IF_NAMESIZE - 1);
    return check_name(spec->name, why);
}

int link_set_group(struct device_spec *spec, const char *name, struct refusal *why)
{
    uint64_t number;

    if (quantity_parse_count(name, &number) || number >= UINT32_MAX) {
        const struct group *group = getgrnam(name);

        if (!group)
            return refuse(why, -EINVAL, "must be a group that 'getent group' lists, or a number");
        number = group->gr_gid;
    }
    spec->has_group = true;
    spec->group = number;
    return 0;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

bool link_spec_equal(const struct device_spec *a, const struct device_spec *b)
{
    return same_text(a->name, b->name) && a->type == b->type && same_text(a->netdev, b->netdev) &&
           same_text(a->socket_path, b->socket_path) && same_text(a->pci_address, b->pci_address) &&
           a->iommu == b->iommu && a->has_group == b->has_group && a->group == b->group &&
           a->no_extensions == b->no_extensions && a->max_page_size == b->max_page_size &&
           a->vectors == b->vectors && a->command_timeout_ms == b->command_timeout_ms;
}

/* A function has many spellings, and finds its own interface, so it may clash with any. */
bool link_spec_clashes(const struct device_spec *a, const struct device_spec *b)
{
    return same_text(a->name, b->name) || (a->netdev && same_text(a->netdev, b->netdev)) ||
           (a->socket_path && same_text(a->socket_path, b->socket_path)) ||
           (a->pci_address && (b->pci_address || b->netdev)) || (b->pci_address && a->netdev);
}
