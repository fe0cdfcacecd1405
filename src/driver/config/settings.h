/* The keys of the configuration file, and how each one's value is read and written. */
#pragma once

#include "config/config.h"

enum section {
    SECTION_DAEMON,
    SECTION_LIMITS,
    SECTION_LINK,
    SECTIONS,
};

enum setting_kind {
    SETTING_TEXT,     /* const char *, allocated */
    SETTING_COUNT,    /* uint64_t */
    SETTING_COUNT_32, /* uint32_t */
    SETTING_SIZE,     /* uint64_t, in bytes */
    SETTING_CHOICE,   /* an enum, by its index in `choices` */
    SETTING_LEVEL,    /* enum log_level */
    SETTING_GROUP,    /* the link's has_group and group */
    SETTING_FORMAT,   /* nothing: it can only be CONFIG_FORMAT */
    SETTING_UNLESS,   /* bool, true for "no" */
};

struct setting {
    const char *key;
    enum section section;
    enum setting_kind kind;
    size_t offset; /* in struct device_spec for SECTION_LINK, else in struct config */
    uint64_t min, max;
    const char *const *choices;
};

/* Indexed by enum section. */
extern const char *const section_names[];

/* Ends with a NULL key. There are at most 64. */
extern const struct setting settings[];

/* Finds a key in any letter case, with '-' or ' ' for '_'. Returns NULL if there is none. */
const struct setting *setting_find(const char *key);

/* Stores the value in `owner`, or refuses it. */
int setting_read(const struct setting *setting, void *owner, const char *value,
                 struct refusal *why);

/* Writes "key = value", unless the setting is one of a link's that is not set. */
void setting_print(const struct setting *setting, const void *owner, FILE *out);
