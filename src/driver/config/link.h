/* The rules for describing a link, which the configuration file and link.add share. */
#pragma once

#include "device/device.h"

/* The link that a daemon has when nothing is configured. */
#define LINK_DEFAULT_NAME "rnic0"

enum {
    LINK_VECTORS_MAX = 2048, /* as many as MSI-X has */
    LINK_TIMEOUT_MS_MAX = 600000,
};

/* Indexed by enum bus_type and enum bus_iommu. Each ends with NULL. */
extern const char *const link_type_names[];
extern const char *const link_iommu_names[];

/* Refuses, with -EINVAL, a bad name and settings that are missing or wrong for the link's type. */
int link_spec_check(const struct device_spec *spec, struct refusal *why);

/* Admits the group with this name or number, or refuses with "must ...". */
int link_set_group(struct device_spec *spec, const char *name, struct refusal *why);

/* Returns whether two descriptions would make the same link. */
bool link_spec_equal(const struct device_spec *a, const struct device_spec *b);

/* Returns whether two links may want the same name, interface, function or socket. */
bool link_spec_clashes(const struct device_spec *a, const struct device_spec *b);
