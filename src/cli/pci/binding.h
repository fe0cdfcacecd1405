/* Moves a PCI function between drivers. Each call prints any failure, and returns an exit status.
 */
#pragma once

#include "base/vfio/pci.h"

/* Loads vfio-pci, unless it is loaded. */
int binding_load_vfio(void);

/* Gives the function to vfio-pci. After a failure it goes back to the driver that had it. */
int binding_give_to_vfio(struct pci_function *function, bool no_iommu);

/* Gives the function to whichever loaded driver claims it, which may be none. */
int binding_give_to_kernel(struct pci_function *function);
