/* What sysfs says about a PCI function, and whether VFIO can have it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PCI_DEVICES "/sys/bus/pci/devices"
#define PCI_NO_IOMMU_CURE                                                                          \
    "use Linux 7.3 or later, built with CONFIG_IOMMUFD, CONFIG_VFIO_DEVICE_CDEV and "              \
    "CONFIG_VFIO_NOIOMMU"

enum {
    PCI_ADDRESS_SIZE = 20,
    PCI_NAME_SIZE = 64,
    PCI_REASON_SIZE = 512,
};

/* A name that does not apply is empty. */
struct pci_function {
    char address[PCI_ADDRESS_SIZE];
    uint16_t vendor, device;
    uint8_t revision;
    char driver[PCI_NAME_SIZE];
    char group[PCI_NAME_SIZE]; /* its IOMMU group's number */
    char node[PCI_NAME_SIZE];  /* its name in /dev/vfio/devices */
    bool no_iommu;             /* VFIO has it in no-IOMMU mode */
};

/* The calls that take a `reason` return 0, or a negative errno with the cause and its cure. */

/*
 * Reads the function that a person named: [DOMAIN:]BUS:SLOT.FUNCTION, in any letter case, with or
 * without leading zeros. With no domain, only one domain may have such a function.
 */
int pci_find(const char *name, struct pci_function *function, char reason[PCI_REASON_SIZE]);

/* Reads the function whose address is written as sysfs writes it. */
int pci_read(const char *address, struct pci_function *function);

/* Writes the path of one of the function's files, and returns it. */
const char *pci_path(const struct pci_function *function, const char *file, char path[PATH_MAX]);

/* Gives the first line of one of its files, or nothing. Returns `line`. */
char *pci_read_line(const struct pci_function *function, const char *file,
                    char line[PCI_NAME_SIZE]);

/* Gives the last part of where one of its links points, or nothing. */
void pci_read_link(const struct pci_function *function, const char *link, char name[PCI_NAME_SIZE]);

/* An IOMMU serves the function. */
int pci_check_iommu(const struct pci_function *function, char reason[PCI_REASON_SIZE]);

/* No other driver has a function in its IOMMU group. */
int pci_check_group(const struct pci_function *function, char reason[PCI_REASON_SIZE]);
