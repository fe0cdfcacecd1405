/* The methods that the provider calls, as docs/provider.md lists them. */
#pragma once

/* Adds the methods and starts to observe devices. Call it between devices_open and device_add. */
int verbs_start(void);

/* Call it when every device and every client has gone, and task_count() is 0. */
void verbs_stop(void);
