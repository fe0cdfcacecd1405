/* Prints JSON, tables and lists of members. */
#include <libsmartcols.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "invocation/command.h"
#include "output/output.h"

enum {
    WIDTH = 80
};

void output_paragraph(FILE *out, const char *text, int column, int indent)
{
    while (*text) {
        int length = (int)strcspn(text, " ");

        if (column > indent && column + 1 + length > WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", column > indent ? 1 : indent - column, "", length, text);
        text += length + (text[length] == ' ');
    }
    fputc('\n', out);
}

void output_json(const json_t *value)
{
    json_dumpf(value, stdout,
               JSON_ENCODE_ANY | JSON_REAL_PRECISION(12) |
                   (options.pretty ? JSON_INDENT(2) : JSON_COMPACT));
    putchar('\n');
}

static bool is_shown(const struct column *column)
{
    return !column->detail || options.details;
}

static bool holds_numbers(const struct column *column, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *value = output_field(json_array_get(rows, i), column->field);

        if (value && !json_is_null(value))
            return json_is_number(value);
    }
    return false;
}

static void add_row(struct libscols_table *out, const struct table *table, const json_t *row)
{
    struct libscols_line *line = scols_table_new_line(out, NULL);
    size_t place = 0;

    for (const struct column *column = table->columns; line && column->title; column++) {
        if (!is_shown(column))
            continue;
        struct cell cell = output_format(output_field(row, column->field), column->format);

        scols_line_set_data(line, place, cell.text);
        if (column->format == FORMAT_STATE)
            scols_cell_set_color(scols_line_get_cell(line, place), output_state_colour(cell.text));
        place++;
    }
}

void output_table(const struct table *table, const json_t *rows)
{
    if (!json_array_size(rows)) {
        if (table->empty)
            remark("%s", table->empty);
        return;
    }
    struct libscols_table *out = scols_new_table();

    scols_table_enable_colors(out, *output_colour(COLOUR_END) != '\0');
    scols_table_enable_noencoding(out, true); /* the cells are escaped already */
    scols_table_set_termforce(out, SCOLS_TERMFORCE_NEVER);
    scols_table_set_column_separator(out, "  ");
    for (const struct column *column = table->columns; column->title; column++)
        if (is_shown(column))
            scols_table_new_column(out, column->title, 0,
                                   holds_numbers(column, rows) ? SCOLS_FL_RIGHT : 0);
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(out, table, json_array_get(rows, i));
    scols_print_table(out);
    scols_unref_table(out);
}

void output_members(const json_t *object, int indent)
{
    char name[128];
    const char *key;
    json_t *value;
    size_t width = 0;

    json_object_foreach ((json_t *)object, key, value)
        width = MAX(width, strlen(key));
    json_object_foreach ((json_t *)object, key, value) {
        if (!json_is_object(value) && !json_is_array(value))
            printf("%*s%-*s  %s\n", indent, "", (int)width, text_escape(name, sizeof(name), key),
                   output_format(value, FORMAT_PLAIN).text);
    }
}

json_t *output_time_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return json_integer((json_int_t)now.tv_sec * 1000000 + now.tv_nsec / 1000);
}

void output_timestamp(void)
{
    if (!options.timestamps || options.json)
        return;
    json_t *time = output_time_now();

    printf("[%s]\n", output_format(time, FORMAT_TIME).text);
    json_decref(time);
}
