/* The daemon's configuration file, as rnicd.conf(5) describes it. */
#pragma once

#include <stdio.h>

#include "base/log.h"
#include "config/link.h"
#include "rdma/usage.h"
#include "service/service.h"

enum {
    CONFIG_FORMAT = 1, /* raised when a setting comes to mean something else */
    CONFIG_LINKS_MAX = 64,
    CONFIG_BYTES_MAX = 1 << 20,
};

struct config {
    enum log_level log_level;
    struct service_limits service;
    uint64_t usage[USAGE_KINDS];
    struct device_spec links[CONFIG_LINKS_MAX]; /* their strings belong to the configuration */
    size_t link_count;
};

/*
 * Reads a file, or gives the defaults for NULL. Returns NULL if it cannot be read or has mistakes,
 * after writing a line for each to `mistakes`, as "PATH:LINE: what is wrong".
 */
struct config *config_load(const char *path, FILE *mistakes);

/* The same for text in memory, which `name` stands for in the mistakes. */
struct config *config_parse(const char *name, const char *text, size_t length, FILE *mistakes);

/* Writes every setting, defaults included, as a file that means the same. */
void config_print(const struct config *config, FILE *out);

/* Returns the link with this name, or NULL. `config` may be NULL. */
const struct device_spec *config_find_link(const struct config *config, const char *name);

/* Leaves the configuration with no link. */
void config_clear_links(struct config *config);

/* NULL is allowed. */
void config_free(struct config *config);
