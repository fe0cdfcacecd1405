/* Commands about the daemon itself. */
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "commands/commands.h"
#include "invocation/rpc.h"

static void print_status(const json_t *status)
{
    static const struct table devices = {
        "there is no device; add one with 'rnicctl link add'",
        {
            {"DEVICE", .field = "device"},
            {"TYPE", .field = "type"},
            {"STATE", .field = "state", FORMAT_STATE},
            {"PORT", .field = "port_state", FORMAT_STATE},
        },
    };
    const json_t *problems = json_object_get(status, "problems");
    char socket[PATH_MAX];
    bool healthy = json_is_true(json_object_get(status, "healthy"));

    printf("daemon   rnicd %s, %s, pid %s\n", field_text(status, "version"),
           json_is_true(json_object_get(status, "private")) ? "private" : "system",
           field_text(status, "pid"));
    printf("socket   %s\n", text_escape(socket, sizeof(socket), rpc_path()));
    printf("uptime   %s\n", output_format(json_object_get(status, "uptime"), FORMAT_DURATION).text);
    printf("clients  %s\n", field_text(status, "clients"));
    printf("log      %s\n", field_text(status, "log_level"));
    printf("health   %s%s%s\n", output_colour(healthy ? COLOUR_GOOD : COLOUR_BAD),
           healthy ? "good" : "degraded", output_colour(COLOUR_END));
    for (size_t i = 0; i < json_array_size(problems); i++)
        printf("         %s\n", output_format(json_array_get(problems, i), FORMAT_PLAIN).text);
    putchar('\n');
    output_table(&devices, json_object_get(status, "devices"));
}

static int status(UNUSED struct invocation *invocation)
{
    return show_result("daemon.status", NULL, print_status);
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the daemon, its health and its devices",
    .run = status,
};

const struct command reload_command = {
    .name = "reload",
    .summary = "Make the daemon read its configuration again",
    .run = handle_change,
    .description = "Links whose settings are the same keep their programs and connections. If the "
                   "file has a mistake, nothing changes.",
    .method = "daemon.reload",
};

const struct command log_level_command = {
    .name = "log level",
    .summary = "Set how much the daemon logs",
    .arguments =
        (const struct argument[]){
            {NULL, "level", VALUE_CHOICE, "LEVEL", "off, error, warning, info or debug", true,
             (const char *const[]){"off", "error", "warning", "info", "debug", NULL}},
            {0},
        },
    .run = handle_change,
    .example = "log level debug",
    .method = "log.set_level",
};

static int call(struct invocation *invocation)
{
    const char *text = argument_text(invocation, "params");
    json_error_t error;
    json_t *params = json_loads(text ? text : "{}", 0, &error);
    int result;

    options.json = true;
    if (json_is_object(params))
        result = show_result(argument_text(invocation, "method"), params, NULL);
    else
        result = fail(EXIT_USAGE, "the parameters must be a JSON object%s%s", params ? "" : ": ",
                      params ? "" : error.text);
    json_decref(params);
    return result;
}

const struct command call_command = {
    .name = "call",
    .summary = "Call any method of the daemon, and print its result",
    .arguments =
        (const struct argument[]){
            {NULL, "method", VALUE_METHOD, "METHOD", "daemon.methods lists them", .required = true},
            {NULL, "params", VALUE_TEXT, "JSON", .help = "its parameters, as an object"},
            {0},
        },
    .run = call,
    .example = "call link.list '{\"device\": \"rnic0\"}'",
};
