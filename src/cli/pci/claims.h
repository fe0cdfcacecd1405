/*
 * Records which functions are meant for rnic until the next boot. rnic's udev rules bind such a
 * function whenever it appears. Each call prints any failure, and returns an exit status.
 */
#pragma once

#include <stdbool.h>

/* `address` is written as sysfs writes it. */
int claim_add(const char *address, bool no_iommu);
int claim_remove(const char *address);

/* Prints nothing. */
bool claim_exists(const char *address);
