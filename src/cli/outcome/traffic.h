/* What programs have moved through the devices, apart from the connection manager's messages. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Gives each device's totals, less those in `earlier`, which may be NULL. Returns an exit status.
 */
int traffic_read(const json_t *earlier, json_t **traffic);

bool traffic_flowed(const json_t *traffic);

/* Prints a line for each device on standard error. */
void traffic_print(const json_t *traffic);
