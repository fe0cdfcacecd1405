/* The table of settings, and their values. */
#include "config/settings.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/quantity.h"

#define DAEMON(kind, member) SECTION_DAEMON, kind, .offset = offsetof(struct config, member)
#define LIMIT(kind, member) SECTION_LIMITS, kind, .offset = offsetof(struct config, member)
#define LINK(kind, member) SECTION_LINK, kind, .offset = offsetof(struct device_spec, member)

const char *const section_names[] = {"daemon", "limits", "link"};

const struct setting settings[] = {
    {"format_version", SECTION_DAEMON, SETTING_FORMAT, .offset = 0},
    {"log_level", DAEMON(SETTING_LEVEL, log_level)},
    {"max_connections", LIMIT(SETTING_COUNT, service.connections), 1, UINT32_MAX},
    {"max_message_bytes", LIMIT(SETTING_SIZE, service.message_bytes), 4096, 1 << 30},
    {"max_nesting", LIMIT(SETTING_COUNT, service.nesting), 8, 256},
    {"max_unread_bytes", LIMIT(SETTING_SIZE, service.unread_bytes), 65536, UINT64_MAX},
    {"max_contexts", LIMIT(SETTING_COUNT, usage[USAGE_CONTEXTS]), 1, UINT64_MAX},
    {"max_objects", LIMIT(SETTING_COUNT, usage[USAGE_OBJECTS]), 1, UINT64_MAX},
    {"max_registered_bytes", LIMIT(SETTING_SIZE, usage[USAGE_REGISTERED_BYTES]), 1, UINT64_MAX},
    {"max_queue_bytes", LIMIT(SETTING_SIZE, usage[USAGE_QUEUE_BYTES]), 1, UINT64_MAX},
    {"type", LINK(SETTING_CHOICE, type), .choices = link_type_names},
    {"netdev", LINK(SETTING_TEXT, netdev)},
    {"pci", LINK(SETTING_TEXT, pci_address)},
    {"iommu", LINK(SETTING_CHOICE, iommu), .choices = link_iommu_names},
    {"group", LINK(SETTING_GROUP, group)},
    {"socket", LINK(SETTING_TEXT, socket_path)},
    {"extensions", LINK(SETTING_UNLESS, no_extensions)},
    {"max_page_size", LINK(SETTING_SIZE, max_page_size), 4096, UINT64_MAX},
    {"vectors", LINK(SETTING_COUNT_32, vectors), 2, LINK_VECTORS_MAX},
    {"command_timeout_ms", LINK(SETTING_COUNT_32, command_timeout_ms), 1, LINK_TIMEOUT_MS_MAX},
    {0},
};

/* Even places mean yes. */
static const char *const answers[] = {"yes", "no", "on", "off", "true", "false", "1", "0", NULL};

static int fold(char c)
{
    return c == '-' || c == ' ' ? '_' : tolower((unsigned char)c);
}

static bool same_word(const char *a, const char *b)
{
    for (; *a && fold(*a) == fold(*b); a++)
        b++;
    return !*a && !*b;
}

const struct setting *setting_find(const char *key)
{
    for (const struct setting *setting = settings; setting->key; setting++)
        if (same_word(setting->key, key))
            return setting;
    return NULL;
}

static int read_choice(const char *const *choices, const char *value, struct refusal *why)
{
    for (int i = 0; choices[i]; i++)
        if (same_word(choices[i], value))
            return i;
    refusal_set(why, "must be one of");
    for (int i = 0; choices[i]; i++)
        refusal_set(why, "%s%s %s", why->text, i ? "," : ":", choices[i]);
    return -EINVAL;
}

static int read_number(const struct setting *setting, void *field, const char *value,
                       struct refusal *why)
{
    bool is_size = setting->kind == SETTING_SIZE;
    uint64_t number;
    int error = (is_size ? quantity_parse_size : quantity_parse_count)(value, &number);

    if (error == -EINVAL)
        return refuse(why, error, "must be %s",
                      is_size ? "a size, such as 65536, 64K or 2G"
                              : "a whole number, in digits alone");
    if (error || number > setting->max)
        return refuse(why, -ERANGE, "must be at most %" PRIu64, setting->max);
    if (number < setting->min)
        return refuse(why, -ERANGE, "must be at least %" PRIu64, setting->min);
    if (setting->kind == SETTING_COUNT_32)
        *(uint32_t *)field = number;
    else
        *(uint64_t *)field = number;
    return 0;
}

int setting_read(const struct setting *setting, void *owner, const char *value, struct refusal *why)
{
    void *field = (char *)owner + setting->offset;
    uint64_t format;
    int result;

    switch (setting->kind) {
    case SETTING_TEXT:
        *(char **)field = strdup(value);
        return *(char **)field ? 0 : refuse(why, -ENOMEM, "there is no memory for it");
    case SETTING_CHOICE:
        result = read_choice(setting->choices, value, why);
        *(unsigned int *)field = MAX(result, 0);
        return MIN(result, 0);
    case SETTING_LEVEL:
        result = log_level_from_name(value);
        if (result < 0)
            return refuse(why, result, "must be one of: off, error, warning, info, debug");
        *(enum log_level *)field = result;
        return 0;
    case SETTING_GROUP:
        return link_set_group(owner, value, why);
    case SETTING_FORMAT:
        if (quantity_parse_count(value, &format) || format != CONFIG_FORMAT)
            return refuse(why, -EINVAL, "rnicd " RNIC_VERSION " reads only format %d",
                          CONFIG_FORMAT);
        return 0;
    case SETTING_UNLESS:
        result = read_choice(answers, value, why);
        *(bool *)field = result % 2 == 1;
        return result < 0 ? refuse(why, result, "must be yes or no") : 0;
    default:
        return read_number(setting, field, value, why);
    }
}

void setting_print(const struct setting *setting, const void *owner, FILE *out)
{
    const void *field = (const char *)owner + setting->offset;
    const char *word = NULL;
    uint64_t number = 0;

    switch (setting->kind) {
    case SETTING_TEXT:
        word = *(const char *const *)field;
        break;
    case SETTING_CHOICE:
        if (*(const unsigned int *)field || setting->choices == link_type_names)
            word = setting->choices[*(const unsigned int *)field];
        break;
    case SETTING_LEVEL:
        word = log_level_name(*(const enum log_level *)field);
        break;
    case SETTING_UNLESS:
        word = *(const bool *)field ? "no" : NULL;
        break;
    case SETTING_GROUP:
        if (((const struct device_spec *)owner)->has_group)
            fprintf(out, "%s = %u\n", setting->key, *(const gid_t *)field);
        break;
    case SETTING_FORMAT:
        number = CONFIG_FORMAT;
        break;
    case SETTING_COUNT_32:
        number = *(const uint32_t *)field;
        break;
    default:
        number = *(const uint64_t *)field;
    }
    if (word)
        fprintf(out, "%s = %s\n", setting->key, word);
    else if (number)
        fprintf(out, "%s = %" PRIu64 "\n", setting->key, number);
}
