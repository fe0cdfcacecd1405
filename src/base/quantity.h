/* Whole numbers and sizes as people type them. */
#pragma once

#include <stdint.h>

/* Reads decimal, or hex after "0x". A leading zero is not octal. Returns 0, -EINVAL or -ERANGE. */
int quantity_parse_count(const char *text, uint64_t *count);

/* The same, and takes a binary unit in any letter case: "4K", "4 KiB", "2MB", "1g", "1T". */
int quantity_parse_size(const char *text, uint64_t *bytes);
