/* The folder that the provider shows to programs in place of /sys/class/infiniband. */
#pragma once

/* Keeps `socket_path`.sysfs true from now on. Call it between devices_open and device_add. */
void sysfs_start(const char *socket_path);

/* Removes the folder. Call it when every device has gone. */
void sysfs_stop(void);

/* Writes `line` to the file `name` of the verbs device `device`, with the folders above it. */
void sysfs_write(const char *device, const char *name, const char *line);

/* Removes all of a verbs device's files. */
void sysfs_remove(const char *device);
