/* Turns JSON values into text for people. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"
#include "output/output.h"

static void format_scaled(struct cell *cell, double value, double step, const char *const units[5])
{
    size_t unit = 0;

    for (; value >= step && unit < 4; unit++)
        value /= step;
    bool whole = value >= 100 || value == (double)(long long)value;

    snprintf(cell->text, sizeof(cell->text), "%.*f%s", whole ? 0 : 1, value, units[unit]);
}

static void format_duration(struct cell *cell, long long seconds)
{
    if (seconds >= 86400)
        snprintf(cell->text, sizeof(cell->text), "%lld d %lld h", seconds / 86400,
                 seconds % 86400 / 3600);
    else if (seconds >= 3600)
        snprintf(cell->text, sizeof(cell->text), "%lld h %lld min", seconds / 3600,
                 seconds % 3600 / 60);
    else if (seconds >= 60)
        snprintf(cell->text, sizeof(cell->text), "%lld min %lld s", seconds / 60, seconds % 60);
    else
        snprintf(cell->text, sizeof(cell->text), "%lld s", seconds);
}

static void format_time(struct cell *cell, long long microseconds)
{
    time_t seconds = microseconds / 1000000;
    struct tm local = {0};

    localtime_r(&seconds, &local);
    size_t used = strftime(cell->text, sizeof(cell->text), "%F %T", &local);

    snprintf(cell->text + used, sizeof(cell->text) - used, ".%03lld",
             microseconds % 1000000 / 1000);
}

static void format_number(struct cell *cell, const json_t *value, enum format format)
{
    static const char *const sizes[] = {" B", " KiB", " MiB", " GiB", " TiB"};
    static const char *const speeds[] = {" B/s", " kB/s", " MB/s", " GB/s", " TB/s"};
    static const char *const rates[] = {"", "k", "M", "G", "T"};

    if (format == FORMAT_BYTES)
        format_scaled(cell, json_number_value(value), 1024, sizes);
    else if (format == FORMAT_BYTE_RATE || format == FORMAT_RATE)
        format_scaled(cell, json_number_value(value), 1000, format == FORMAT_RATE ? rates : speeds);
    else if (format == FORMAT_DURATION)
        format_duration(cell, json_integer_value(value));
    else if (format == FORMAT_TIME)
        format_time(cell, json_integer_value(value));
    else if (json_is_integer(value))
        snprintf(cell->text, sizeof(cell->text), "%lld", json_integer_value(value));
    else
        snprintf(cell->text, sizeof(cell->text), "%g", json_real_value(value));
}

static void format_scalar(struct cell *cell, const json_t *value, enum format format)
{
    if (json_is_number(value))
        format_number(cell, value, format);
    else if (json_is_boolean(value))
        snprintf(cell->text, sizeof(cell->text), "%s", json_is_true(value) ? "yes" : "no");
    else
        text_escape(cell->text, sizeof(cell->text),
                    json_string_length(value) ? json_string_value(value) : "-");
}

struct cell output_format(const json_t *value, enum format format)
{
    struct cell cell, item;

    format_scalar(&cell, value, format);
    for (size_t i = 0, used = 0; i < json_array_size(value) && used < sizeof(cell.text); i++) {
        format_scalar(&item, json_array_get(value, i), format);
        used += snprintf(cell.text + used, sizeof(cell.text) - used, "%s%s",
                         !i                       ? ""
                         : format == FORMAT_PLAIN ? ","
                                                  : ", ",
                         item.text);
    }
    return cell;
}

json_t *output_field(const json_t *object, const char *field)
{
    const char *dot = strchr(field, '.');

    if (!dot)
        return json_object_get(object, field);
    return json_object_get(json_object_getn(object, field, dot - field), dot + 1);
}

const char *output_colour(const char *sequence)
{
    static int wanted = -1;

    if (wanted < 0) {
        const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");

        wanted = isatty(STDOUT_FILENO) && !(refused && *refused) && terminal &&
                 strcmp(terminal, "dumb") != 0;
    }
    return wanted && sequence ? sequence : "";
}

const char *output_state_colour(const char *state)
{
    static const char *const colours[][2] = {
        {"ACTIVE", COLOUR_GOOD},      {"LINK_UP", COLOUR_GOOD},
        {"running", COLOUR_GOOD},     {"RTS", COLOUR_GOOD},
        {"ok", COLOUR_GOOD},          {"warning", COLOUR_DOUBTFUL},
        {"POLLING", COLOUR_DOUBTFUL}, {"restarting", COLOUR_DOUBTFUL},
        {"DOWN", COLOUR_BAD},         {"DISABLED", COLOUR_BAD},
        {"failed", COLOUR_BAD},       {"ERR", COLOUR_BAD},
        {"SQE", COLOUR_BAD},          {"problem", COLOUR_BAD},
    };

    for (size_t i = 0; i < ARRAY_SIZE(colours); i++)
        if (!strcmp(state, colours[i][0]))
            return colours[i][1];
    return NULL;
}
