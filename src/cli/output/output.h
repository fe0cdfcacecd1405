/* Results on standard output: as JSON, or as text that is safe for a terminal. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum format {
    FORMAT_PLAIN,
    FORMAT_BYTES,     /* 4 KiB */
    FORMAT_BYTE_RATE, /* 1.5 GB/s */
    FORMAT_RATE,      /* 12.3k */
    FORMAT_STATE,     /* coloured by whether it is good */
    FORMAT_DURATION,  /* from seconds */
    FORMAT_TIME,      /* from microseconds since 1970 */
};

/* It is returned by value, so that a call can stand in an argument list. */
struct cell {
    char text[1200];
};

struct column {
    const char *title;
    const char *field; /* "counters.retries" reaches into an object */
    enum format format;
    bool detail; /* shown only with -d */
};

struct table {
    const char *empty;         /* the remark for no rows */
    struct column columns[24]; /* ends with a NULL title */
};

/* Prints a value on one line, or indented with -p. */
void output_json(const json_t *value);

/* Prints an array of objects, with a row for each. */
void output_table(const struct table *table, const json_t *rows);

/* Prints an object's members, one a line, with their values aligned. Nested ones are left out. */
void output_members(const json_t *object, int indent);

/* Fills lines from `indent` on. The first has `column` characters already. */
void output_paragraph(FILE *out, const char *text, int column, int indent);

/* Returns the time as the socket gives it. */
json_t *output_time_now(void);

/* Prints the time on a line of its own, if -t asks for it. */
void output_timestamp(void);

/* Returns a value as escaped text, and "-" for a missing one. */
struct cell output_format(const json_t *value, enum format format);

/* Returns a member, or for "a.b" a member's member. NULL if there is none. */
json_t *output_field(const json_t *object, const char *field);

/* Returns a member as escaped text. */
#define field_text(object, field) (output_format(output_field(object, field), FORMAT_PLAIN).text)

#define COLOUR_GOOD "\033[32m"
#define COLOUR_DOUBTFUL "\033[33m"
#define COLOUR_BAD "\033[31m"
#define COLOUR_HEADING "\033[1m"
#define COLOUR_END "\033[0m"

/* Returns the sequence on a terminal, and "" elsewhere or with NO_COLOR. */
const char *output_colour(const char *sequence);

/* Returns the colour for a state's name, or NULL. */
const char *output_state_colour(const char *state);
