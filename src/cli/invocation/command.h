/* A row of the command table, from which parsing, help, completions and the manual all come. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/macros.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_NO_DAEMON = 3,
    EXIT_NOT_PERMITTED = 4,
};

enum value_kind {
    VALUE_FLAG, /* takes no value, and gives true */
    VALUE_TEXT,
    VALUE_DEVICE,  /* text, completed from the daemon; "rnic0/1" means rnic0 */
    VALUE_NETDEV,  /* text, completed from the interfaces */
    VALUE_NETDEVS, /* the same, which may be given again, and gives an array */
    VALUE_PCI,     /* text, completed from the PCI functions */
    VALUE_METHOD,  /* text, completed from the daemon */
    VALUE_FILE,    /* text, completed by the shell */
    VALUE_CHOICE,  /* one of `choices`, or a prefix of one */
    VALUE_COUNT,   /* a whole number, or one of `choices` if there are any */
    VALUE_SIZE,    /* bytes, with a unit if wanted */
    VALUE_SECONDS, /* a real number */
    VALUE_SHARE,   /* "1%" or "0.01", which gives a real number from 0 to 1 */
    VALUE_PROGRAM, /* all the remaining words */
};

struct argument {
    const char *keyword; /* as help shows it, though dashes are optional; NULL if known by place */
    const char *param;   /* its name in invocation.params */
    enum value_kind kind;
    const char *value_name; /* "IF"; NULL for a flag, or to show the choices */
    const char *help;
    bool required;
    const char *const *choices; /* ends with NULL */
};

struct invocation {
    const struct command *command;
    json_t *params; /* the arguments that were given */
    char **program; /* for VALUE_PROGRAM; ends with NULL */
};

struct command {
    const char *name; /* one word or two */
    const char *summary;
    const struct argument *arguments;          /* ends with a NULL `param`; NULL for none */
    int (*run)(struct invocation *invocation); /* returns an exit status */
    const char *description;                   /* more for help and the manual, or NULL */
    const char *example;                       /* what follows "rnicctl", or NULL */
    const char *method;                        /* for the handlers that serve many commands */
    const struct table *table;                 /* likewise */
};

/* The options that every command takes. */
struct global_options {
    bool json, pretty, details, statistics, timestamps, help, version;
};

extern struct global_options options;

/* Ends with NULL. */
extern const struct command *const commands[];

/* Return an argument's value: NULL, false or `absent` if it was not given. */
const char *argument_text(const struct invocation *invocation, const char *param);
bool argument_flag(const struct invocation *invocation, const char *param);
double argument_number(const struct invocation *invocation, const char *param, double absent);

/* Prints "rnicctl: " and the sentence, escaped, on standard error. Returns `status`. */
int fail(enum exit_status status, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same for a remark. */
#define remark(...) ((void)fail(EXIT_DONE, __VA_ARGS__))

/* Returns EXIT_NOT_PERMITTED for -EPERM and -EACCES, else EXIT_FAILED. */
enum exit_status status_for_error(int error);
