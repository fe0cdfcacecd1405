/* The folder that the provider shows to programs in place of /sys/class/infiniband and its like. */
#pragma once

#include <jansson.h>

/* Keeps `socket_path`.sysfs true from now on. Call it between devices_open and device_add. */
void sysfs_start(const char *socket_path);

/* Removes the folder. Call it when every device has gone. */
void sysfs_stop(void);

/* Writes `line` to the file `name` of the verbs device `device`, with the folders above it. */
void sysfs_write(const char *device, const char *name, const char *line);

/* Removes all of a verbs device's files. */
void sysfs_remove(const char *device);

/* These two bring up to date what no event tells of: a port's counters, by their names... */
void sysfs_write_counters(const char *device, json_t *counters);

/* ...and the links to the kernel's own devices, which are listed beside ours. */
void sysfs_link_kernel_devices(void);
