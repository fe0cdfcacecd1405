/* Loads, prints and frees a configuration. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config/settings.h"

struct config *config_load(const char *path, FILE *mistakes)
{
    if (!path)
        return config_parse("defaults", "", 0, mistakes);
    char *text = malloc(CONFIG_BYTES_MAX + 1);
    FILE *file = text ? fopen(path, "re") : NULL;
    size_t length = file ? fread(text, 1, CONFIG_BYTES_MAX + 1, file) : 0;
    struct config *config = NULL;

    if (!file || ferror(file))
        fprintf(mistakes, "%s: cannot read it: %s\n", path, strerror(errno));
    else if (length > CONFIG_BYTES_MAX)
        fprintf(mistakes, "%s: it is longer than %d bytes\n", path, CONFIG_BYTES_MAX);
    else
        config = config_parse(path, text, length, mistakes);
    if (file)
        fclose(file);
    free(text);
    return config;
}

static void print_section(enum section section, const void *owner, FILE *out)
{
    for (const struct setting *setting = settings; setting->key; setting++)
        if (setting->section == section)
            setting_print(setting, owner, out);
}

void config_print(const struct config *config, FILE *out)
{
    fputs("[daemon]\n", out);
    print_section(SECTION_DAEMON, config, out);
    fputs("\n[limits]\n", out);
    print_section(SECTION_LIMITS, config, out);
    for (size_t i = 0; i < config->link_count; i++) {
        fprintf(out, "\n[link %s]\n", config->links[i].name);
        print_section(SECTION_LINK, &config->links[i], out);
    }
}

const struct device_spec *config_find_link(const struct config *config, const char *name)
{
    for (size_t i = 0; config && i < config->link_count; i++)
        if (!strcmp(config->links[i].name, name))
            return &config->links[i];
    return NULL;
}

void config_clear_links(struct config *config)
{
    for (size_t i = 0; i < config->link_count; i++) {
        free((char *)config->links[i].name);
        for (const struct setting *setting = settings; setting->key; setting++)
            if (setting->section == SECTION_LINK && setting->kind == SETTING_TEXT)
                free(*(char **)((char *)&config->links[i] + setting->offset));
    }
    config->link_count = 0;
}

void config_free(struct config *config)
{
    if (config)
        config_clear_links(config);
    free(config);
}
