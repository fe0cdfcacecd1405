/* Describes MANA functions from sysfs, with no help from the daemon. */
#pragma once

#include <jansson.h>

#include "base/vfio/pci.h"

bool pci_is_mana(const struct pci_function *function);

bool pci_is_with_vfio(const struct pci_function *function);

/* Some process has the function open through VFIO. */
bool pci_is_open(const struct pci_function *function);

/* One of the interfaces that a kernel driver has made for a function. Absent names are empty. */
struct pci_interface {
    char name[PCI_NAME_SIZE];
    char master[PCI_NAME_SIZE]; /* on Azure, the synthetic interface that it accelerates */
    bool up;
};

/* Returns one that is up, if any is. */
struct pci_interface pci_interface(const struct pci_function *function);

json_t *pci_describe(const struct pci_function *function);

/* Describes each MANA function, in the order of their addresses. */
json_t *pci_describe_all(void);
