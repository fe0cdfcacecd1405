/* Reads a command line by the command table, and describes that table to people and shells. */
#pragma once

#include <stdio.h>

#include "invocation/command.h"

/* Why a word was not understood. */
struct complaint {
    char text[512];
};

struct global_flag {
    char letter;
    const char *name;
    bool *value;
    const char *help;
};

/* Ends with a NULL name. */
extern const struct global_flag global_flags[];

/* A command line, read as far as it goes. */
struct reading {
    struct invocation invocation;   /* its command is NULL until the words name one */
    const char *group;              /* the name of a command whose first word has been read */
    const struct argument *awaited; /* a keyword's, whose value comes next */
    bool only_values;               /* "--" has been seen */
    struct complaint complaint;
};

/* parse.c: reads the words, up to NULL. The caller drops invocation.params. False on a mistake. */
bool parse_words(struct reading *reading, char **words);

/* parse.c: checks that nothing is missing, after choosing a group's "show" if need be. */
bool parse_finish(struct reading *reading);

/* parse.c: returns the first argument without a keyword that has no value yet, or NULL. */
const struct argument *parse_next_place(const struct invocation *invocation);

/* words.c: compares without regard to letter case, with '_' for '-'. `word` ends at a space too. */
bool word_starts_with(const char *word, const char *prefix);
bool word_is(const char *word, const char *text);

/* words.c: returns the index of the word that `text` is or alone begins, else -1 and a complaint.
 */
int word_choose(const char *const *words, const char *text, const char *what,
                struct complaint *complaint);

/* value.c: returns the value of an argument, or NULL and a complaint. */
json_t *value_parse(const struct argument *argument, const char *text, struct complaint *complaint);

/* help.c: write how an argument and a whole command are typed. */
void help_print_argument(FILE *out, const struct argument *argument);
void help_print_synopsis(FILE *out, const struct command *command);

/* help.c: prints the help of a command, else of a group, else the overview. */
void help_print(FILE *out, const struct command *command, const char *group);

/* manual.c: prints the manual's OPTIONS and COMMANDS sections as scdoc source. */
void manual_print(FILE *out);

/* complete.c: prints the candidates for the last of the words, as the shells' scripts expect. */
void complete_print(char **words);

#define for_each_argument(argument, command)                                                       \
    for (const struct argument *(argument) = (command)->arguments;                                 \
         (argument) && (argument)->param; (argument)++)
