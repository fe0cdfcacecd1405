/* The folder that the provider shows to programs in place of /sys/class/infiniband. */
#pragma once

/* Keeps `socket_path`.sysfs true from now on. Call it between devices_open and device_add. */
void sysfs_start(const char *socket_path);

/* Removes the folder. Call it when every device has gone. */
void sysfs_stop(void);
