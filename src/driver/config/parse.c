/* Reads the configuration's text through inih, and names the line of every mistake. */
#include <ctype.h>
#include <ini.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/settings.h"

enum {
    MISTAKES_MAX = 20
};

#define NO_SECTION SECTIONS
#define BAD_SECTION (SECTIONS + 1) /* reported, so its keys are not */

struct parser {
    const char *name, *next, *end;
    FILE *out;
    struct config *config;
    unsigned int line, mistakes;
    bool unheard;     /* inih has a line, and has not yet made anything of it */
    bool header_open; /* that line is a section's header */
    bool echoed;      /* and the empty pair after it has been given */
    unsigned int section, link_line, mistakes_before_link;
    uint64_t seen; /* a bit for each setting */
};

static PRINTF_LIKE(3, 4) void mistake(struct parser *parser, unsigned int line, const char *format,
                                      ...)
{
    char raw[512], sentence[TEXT_ESCAPED_SIZE(sizeof(raw))];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    fprintf(parser->out, "%s:%u: %s\n", parser->name, line,
            text_escape(sentence, sizeof(sentence), raw));
    parser->mistakes++;
}

/* Steps over a line, and gives it without its ending, its comment and the blanks around it. */
static size_t next_line(struct parser *parser, const char **line)
{
    const char *start = parser->next, *stop = start, *cut;

    while (stop < parser->end && *stop != '\n' && *stop != '\r')
        stop++;
    parser->next =
        stop + (parser->end - stop >= 2 && !memcmp(stop, "\r\n", 2) ? 2 : stop < parser->end);
    parser->line++;
    while (start < stop && isspace((unsigned char)*start))
        start++;
    for (cut = start; cut < stop; cut++)
        if ((*cut == '#' || *cut == ';') && (cut == start || isspace((unsigned char)cut[-1])))
            break;
    while (cut > start && isspace((unsigned char)cut[-1]))
        cut--;
    *line = start;
    return cut - start;
}

/*
 * inih reports only the first line that it cannot read, and no section that has no keys. So each
 * header is followed by an empty pair, and a line that comes to nothing is a mistake.
 */
static char *give_line(char *buffer, int size, void *arg)
{
    struct parser *parser = arg;

    if (parser->header_open && !parser->echoed) {
        parser->echoed = true;
        return memcpy(buffer, "=", 2);
    }
    if (parser->unheard)
        mistake(parser, parser->line, "expected 'key = value' or '[section]'");
    parser->unheard = parser->header_open = parser->echoed = false;
    while (parser->next < parser->end && parser->mistakes < MISTAKES_MAX) {
        const char *line;
        size_t length = next_line(parser, &line);

        if (length >= (size_t)size) {
            mistake(parser, parser->line, "the setting is longer than %d bytes", size - 1);
        } else if (length && *line == '[' && memchr(line, ']', length) != line + length - 1) {
            mistake(parser, parser->line, "a section's header must end with its ']'");
            parser->section = BAD_SECTION;
        } else if (length) {
            parser->unheard = true;
            parser->header_open = *line == '[';
            *(char *)mempcpy(buffer, line, length) = '\0';
            return buffer;
        }
    }
    return NULL;
}

/* Removes blanks, and then a pair of quotes, from around the text. */
static char *unwrap(char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    if (length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0]) {
        text++;
        length -= 2;
    }
    text[length] = '\0';
    return text;
}

static struct device_spec *current_link(struct parser *parser)
{
    return &parser->config->links[parser->config->link_count - 1];
}

static void finish_link(struct parser *parser)
{
    struct refusal why;

    if (parser->section != SECTION_LINK || parser->mistakes != parser->mistakes_before_link)
        return;
    const struct device_spec *link = current_link(parser);

    if (link_spec_check(link, &why))
        mistake(parser, parser->link_line, "%s", why.text);
    for (const struct device_spec *other = parser->config->links; other < link; other++)
        if (link->netdev && other->netdev && !strcmp(link->netdev, other->netdev))
            mistake(parser, parser->link_line, "link %s is on interface %s already", other->name,
                    link->netdev);
}

static void start_link(struct parser *parser, const char *name)
{
    struct config *config = parser->config;

    if (!*name)
        mistake(parser, parser->line, "the link needs a name, as in [link rnic0]");
    else if (config_find_link(config, name))
        mistake(parser, parser->line, "there is a link %s already", name);
    else if (config->link_count == CONFIG_LINKS_MAX)
        mistake(parser, parser->line, "there may be only %d links", CONFIG_LINKS_MAX);
    else if (!(config->links[config->link_count].name = strdup(name)))
        mistake(parser, parser->line, "there is no memory for the link");
    else {
        config->link_count++;
        parser->section = SECTION_LINK;
        parser->link_line = parser->line;
        parser->mistakes_before_link = parser->mistakes;
        for (size_t i = 0; settings[i].key; i++)
            if (settings[i].section == SECTION_LINK)
                parser->seen &= ~(1ULL << i);
    }
}

static void start_section(struct parser *parser, char *header)
{
    finish_link(parser);
    parser->section = BAD_SECTION;
    if (!strcasecmp(header, section_names[SECTION_DAEMON]))
        parser->section = SECTION_DAEMON;
    else if (!strcasecmp(header, section_names[SECTION_LIMITS]))
        parser->section = SECTION_LIMITS;
    else if (strcspn(header, " \t") == 4 && !strncasecmp(header, section_names[SECTION_LINK], 4))
        start_link(parser, unwrap(header + 4));
    else
        mistake(parser, parser->line,
                "there is no section [%s]: use [daemon], [limits] or [link NAME]", header);
}

static void set(struct parser *parser, const char *key, const char *value)
{
    const struct setting *setting = setting_find(key);
    void *owner = parser->section == SECTION_LINK ? (void *)current_link(parser) : parser->config;
    uint64_t bit = setting ? 1ULL << (setting - settings) : 0;
    struct refusal why;

    if (!setting) {
        mistake(parser, parser->line, "there is no setting '%s': see rnicd.conf(5)", key);
    } else if (setting->section != parser->section) {
        mistake(parser, parser->line, "%s belongs under [%s%s]", setting->key,
                section_names[setting->section], setting->section == SECTION_LINK ? " NAME" : "");
    } else if (parser->seen & bit) {
        mistake(parser, parser->line, "%s is set twice", setting->key);
    } else if (!*value) {
        mistake(parser, parser->line, "%s has no value", setting->key);
    } else {
        parser->seen |= bit;
        if (setting_read(setting, owner, value, &why))
            mistake(parser, parser->line, "%s is '%s', and %s", setting->key, value, why.text);
    }
}

static int on_pair(void *arg, const char *section, const char *key, const char *value)
{
    struct parser *parser = arg;
    char text[INI_MAX_LINE];

    parser->unheard = false;
    snprintf(text, sizeof(text), "%s", parser->header_open ? section : value);
    if (parser->header_open)
        start_section(parser, unwrap(text));
    else if (parser->section != BAD_SECTION)
        set(parser, key, unwrap(text));
    return 1;
}

/* Drops a byte-order mark, and makes plain the no-break spaces that come with pasted text. */
static char *copy_plainly(char *to, const char *text, size_t length)
{
    for (size_t i = length >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0; i < length; i++) {
        bool no_break = length - i >= 2 && !memcmp(text + i, "\xc2\xa0", 2);

        *to++ = (char)(no_break ? ' ' : text[i]);
        i += no_break;
    }
    return to;
}

struct config *config_parse(const char *name, const char *text, size_t length, FILE *mistakes)
{
    char *plain = malloc(length + 1);
    struct parser parser = {
        .name = name,
        .next = plain,
        .end = plain ? copy_plainly(plain, text, length) : NULL,
        .out = mistakes,
        .config = plain ? calloc(1, sizeof(struct config)) : NULL,
        .section = NO_SECTION,
    };
    struct config *config = parser.config;

    if (!config) {
        mistake(&parser, 1, "there is no memory for the configuration");
        free(plain);
        return NULL;
    }
    config->log_level = LOG_LEVEL_INFO;
    config->service = SERVICE_DEFAULT_LIMITS;
    for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++)
        config->usage[kind] = usage_default_limit(kind);

    if (memchr(text, '\0', length))
        mistake(&parser, 1, "the file has NUL bytes, as UTF-16 does: save it as UTF-8");
    else
        ini_parse_stream(give_line, &parser, on_pair, &parser);
    free(plain);
    finish_link(&parser);
    if (!config->link_count)
        start_link(&parser, LINK_DEFAULT_NAME);
    if (!parser.mistakes)
        return config;
    config_free(config);
    return NULL;
}
