/* Help text, from the command table. */
#include <string.h>

#include "grammar/grammar.h"
#include "output/output.h"

enum {
    HELP_COLUMN = 26
};

void help_print_argument(FILE *out, const struct argument *argument)
{
    if (argument->keyword)
        fprintf(out, "%s%s", argument->keyword, argument->kind == VALUE_FLAG ? "" : " ");
    if (argument->value_name)
        fputs(argument->value_name, out);
    for (size_t i = 0; !argument->value_name && argument->choices && argument->choices[i]; i++)
        fprintf(out, "%s%s", i ? "|" : "", argument->choices[i]);
}

/* Many optional keywords are left to the list that follows. */
void help_print_synopsis(FILE *out, const struct command *command)
{
    size_t optional = 0;
    bool folded = false;

    for_each_argument (argument, command) {
        optional += argument->keyword && !argument->required;
    }
    fprintf(out, "rnicctl %s", command->name);
    for_each_argument (argument, command) {
        if (optional > 3 && argument->keyword && !argument->required) {
            fputs(folded ? "" : " [ARGUMENT...]", out);
            folded = true;
            continue;
        }
        fputs(argument->kind == VALUE_PROGRAM ? " -- " : argument->required ? " " : " [", out);
        help_print_argument(out, argument);
        fputs(argument->required ? "" : "]", out);
    }
}

static void print_entry(FILE *out, const char *term, const char *text)
{
    int column = fprintf(out, "  %s", term);

    if (column + 2 > HELP_COLUMN) {
        fputc('\n', out);
        column = 0;
    }
    output_paragraph(out, text, column, HELP_COLUMN);
}

static void print_command(FILE *out, const struct command *command)
{
    fputs("Usage: ", out);
    help_print_synopsis(out, command);
    fprintf(out, "\n%s.\n", command->summary);
    if (command->arguments)
        fputc('\n', out);
    for_each_argument (argument, command) {
        char term[128] = "";
        FILE *text = fmemopen(term, sizeof(term) - 1, "w");

        if (text) {
            help_print_argument(text, argument);
            fclose(text);
        }
        print_entry(out, term, argument->help);
    }
    if (command->description) {
        fputc('\n', out);
        output_paragraph(out, command->description, 0, 0);
    }
    if (command->example)
        fprintf(out, "\nExample: rnicctl %s\n", command->example);
}

void help_print(FILE *out, const struct command *command, const char *group)
{
    if (command) {
        print_command(out, command);
        return;
    }
    fputs("Usage: rnicctl [OPTION...] COMMAND [ARGUMENT...]\n\nCommands:\n", out);
    for (const struct command *const *row = commands; *row; row++)
        if (!group || word_is(group, (*row)->name))
            print_entry(out, (*row)->name, (*row)->summary);
    fputs("\nOptions:\n", out);
    for (const struct global_flag *flag = global_flags; flag->name; flag++) {
        char term[32];

        snprintf(term, sizeof(term), "-%c, --%s", flag->letter, flag->name);
        print_entry(out, term, flag->help);
    }
    fputs("\nWords may be cut short. 'rnicctl help COMMAND' tells more.\n", out);
}
