/* rnicctl: reads the command line and runs the command that it names. */
#include <errno.h>
#include <locale.h>
#include <string.h>

#include "grammar/grammar.h"
#include "invocation/rpc.h"
#include "run/job.h"

static int fail_with_usage(const struct reading *reading)
{
    const struct command *command = reading->invocation.command;

    fail(EXIT_USAGE, "%s", reading->complaint.text);
    if (command) {
        fputs("Usage: ", stderr);
        help_print_synopsis(stderr, command);
        fputc('\n', stderr);
    }
    fprintf(stderr, "Try 'rnicctl help%s%s'.\n", command ? " " : "", command ? command->name : "");
    return EXIT_USAGE;
}

static int obey(struct reading *reading, char **words)
{
    if (!parse_words(reading, words))
        return fail_with_usage(reading);
    options.json |= options.pretty;
    if (options.version) {
        puts("rnicctl " RNIC_VERSION);
        return EXIT_DONE;
    }
    if (options.help || (!reading->invocation.command && !reading->group)) {
        help_print(options.help ? stdout : stderr, reading->invocation.command, reading->group);
        return options.help ? EXIT_DONE : EXIT_USAGE;
    }
    if (!parse_finish(reading))
        return fail_with_usage(reading);
    return reading->invocation.command->run(&reading->invocation);
}

int main(int argc, char **argv)
{
    struct reading reading = {0};
    int status = EXIT_DONE;

    setlocale(LC_CTYPE, ""); /* for the width of characters in tables */
    job_forget_if_ended();
    if (argc > 1 && !strcmp(argv[1], "--complete"))
        complete_print(argv + 2);
    else if (argc == 2 && !strcmp(argv[1], "--manual-source"))
        manual_print(stdout);
    else
        status = obey(&reading, argv + (argc > 0));
    json_decref(reading.invocation.params);
    rpc_close();
    if ((fflush(stdout) || ferror(stdout)) && status == EXIT_DONE)
        return fail(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
    return status;
}
