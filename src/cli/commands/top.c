/* `rnicctl top`: the busiest processes and queue pairs, on a screen that is drawn again. */
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "commands/commands.h"
#include "counters/counters.h"
#include "invocation/watch.h"

#define CLEAR_SCREEN "\033[H\033[J"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static int keyboard = -1;

static void draw(const json_t *report)
{
    struct winsize window = {0};
    bool screen = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);

    printf("%s%s  processes: %zu  queue pairs: %zu%s\n", screen ? CLEAR_SCREEN WRAP_OFF : "",
           output_format(json_object_get(report, "time"), FORMAT_TIME).text,
           json_array_size(json_object_get(report, "processes")),
           json_array_size(json_object_get(report, "qps")), keyboard < 0 ? "" : "  q quits");
    counters_print_rates(report, window.ws_row > 2 ? window.ws_row - 2U : SIZE_MAX);
    fputs(screen ? WRAP_ON : "\n", stdout);
}

static bool wait_for_keys(uint64_t deadline_ns)
{
    enum watch_result result;
    char key;

    while ((result = watch_wait(keyboard, deadline_ns)) == WATCH_READABLE)
        if (read(keyboard, &key, 1) != 1 || key == 'q' || key == 'Q')
            return false;
    return result == WATCH_TIME;
}

static int top(struct invocation *invocation)
{
    struct termios usual, by_key;

    if (!options.json && isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
        !tcgetattr(STDIN_FILENO, &usual)) {
        keyboard = STDIN_FILENO;
        by_key = usual;
        by_key.c_lflag &= ~(ICANON | ECHO);
        by_key.c_cc[VMIN] = 1;
        by_key.c_cc[VQUIT] = by_key.c_cc[VSUSP] = _POSIX_VDISABLE; /* they would leave it so */
        tcsetattr(keyboard, TCSANOW, &by_key);
    }
    int status = counters_watch(&(struct rate_watch){invocation, draw, wait_for_keys});

    if (keyboard >= 0)
        tcsetattr(keyboard, TCSANOW, &usual);
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch the rates of each process and queue pair",
    .arguments =
        (const struct argument[]){
            ANY_DEVICE,
            {"pid", "pid", VALUE_COUNT, "N", .help = "only this process"},
            {"--interval", "interval", VALUE_SECONDS, "TIME",
             .help = "between reports, and not a second"},
            {"--count", "count", VALUE_COUNT, "N", .help = "stop after this many reports"},
            {0},
        },
    .run = top,
    .description =
        "Those that move the most bytes come first. With -j each report is one line of JSON.",
};
