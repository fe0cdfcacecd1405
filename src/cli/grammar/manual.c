/* The part of rnicctl(1) that comes from the command table, as scdoc source. */
#include <stdlib.h>
#include <string.h>

#include "grammar/grammar.h"

static void print_literally(FILE *out, const char *text)
{
    for (; *text; text++)
        fprintf(out, strchr("*_\\", *text) ? "\\%c" : "%c", *text);
}

/* Prints the argument's form, or with NULL the command's, in bold on a line of its own. */
static void print_term(FILE *out, const struct command *command, const struct argument *argument)
{
    char term[256] = "";
    FILE *text = fmemopen(term, sizeof(term) - 1, "w");

    if (!text)
        exit(EXIT_FAILED);
    if (argument)
        help_print_argument(text, argument);
    else
        help_print_synopsis(text, command);
    fclose(text);
    fputc('*', out);
    print_literally(out, term);
    fputs("*\n", out);
}

static void print_command(FILE *out, const struct command *command)
{
    fprintf(out, "## %s\n\n", command->name);
    print_term(out, command, NULL);
    fprintf(out, "\n%s. ", command->summary);
    print_literally(out, command->description ? command->description : "");
    fputs("\n\n", out);
    for_each_argument (argument, command) {
        print_term(out, command, argument);
        fputc('\t', out);
        print_literally(out, argument->help);
        fputs("\n\n", out);
    }
    if (command->example)
        fprintf(out, "For example:\n\n```\nrnicctl %s\n```\n\n", command->example);
}

void manual_print(FILE *out)
{
    fputs("# OPTIONS\n\n", out);
    for (const struct global_flag *flag = global_flags; flag->name; flag++)
        fprintf(out, "*-%c*, *--%s*\n\t%s\n\n", flag->letter, flag->name, flag->help);
    fputs("# COMMANDS\n\n", out);
    for (const struct command *const *row = commands; *row; row++)
        print_command(out, *row);
}
