/* `rnicctl doctor`: runs the checks, and prints each finding with its cure. */
#include <stdarg.h>
#include <string.h>

#include "base/runtime.h"
#include "base/text.h"
#include "commands/commands.h"
#include "doctor/doctor.h"
#include "invocation/rpc.h"

enum {
    FINDING_COLUMN = 24
};

static const char *const verdict_names[] = {"ok", "warning", "problem"};

static json_t *sentence(const char *format, va_list arguments)
{
    char raw[1024], escaped[TEXT_ESCAPED_SIZE(sizeof(raw))];

    vsnprintf(raw, sizeof(raw), format, arguments);
    return json_string(text_escape(escaped, sizeof(escaped), raw));
}

void doctor_note(json_t *findings, const char *check, enum verdict verdict, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_array_append_new(findings, json_pack("{ss ss so sn}", "check", check, "status",
                                              verdict_names[verdict], "finding",
                                              sentence(format, arguments), "cure"));
    va_end(arguments);
}

void doctor_prescribe(json_t *findings, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_object_set_new(json_array_get(findings, json_array_size(findings) - 1), "cure",
                        sentence(format, arguments));
    va_end(arguments);
}

static void check_daemon(json_t *findings)
{
    json_t *status = NULL, *problem;
    int error = rpc_try("daemon.status", NULL, &status);
    size_t i;

    if (runtime_is_absent(error) && !runtime_chosen_socket()) {
        doctor_note(findings, "daemon", VERDICT_OK,
                    "none is running, so 'rnicctl run' will start a private one");
    } else if (error) {
        doctor_note(findings, "daemon", VERDICT_PROBLEM, "%s", rpc_reason());
        doctor_prescribe(findings, "%s",
                         runtime_chosen_socket()
                             ? "unset RNIC_SOCKET, or start the daemon that it names"
                             : "see 'systemctl status rnicd', or use 'rnicctl run --private'");
    } else if (strcmp(field_text(status, "version"), RNIC_VERSION) != 0) {
        doctor_note(findings, "daemon", VERDICT_WARNING,
                    "rnicd is version %s, and rnicctl " RNIC_VERSION,
                    field_text(status, "version"));
        doctor_prescribe(findings, "restart the daemon: 'systemctl restart rnicd'");
    } else {
        doctor_note(findings, "daemon", VERDICT_OK, "rnicd " RNIC_VERSION " answers at %s",
                    rpc_path());
    }
    json_array_foreach (json_object_get(status, "problems"), i, problem) {
        doctor_note(findings, "daemon", VERDICT_PROBLEM, "%s", json_string_value(problem));
        doctor_prescribe(findings, "remove the cause, then 'rnicctl reload' for a link that cannot "
                                   "start, or 'rnicctl dev reset'");
    }
    json_decref(status);
}

static void check_links(json_t *findings, const json_t *links)
{
    const json_t *link;
    size_t i;

    if (links && !json_array_size(links)) {
        doctor_note(findings, "link", VERDICT_PROBLEM,
                    "the daemon has no device for this network namespace");
        doctor_prescribe(findings, "rnicctl link add rnic0 type soft");
    }
    json_array_foreach (links, i, link) {
        bool active = !strcmp(field_text(link, "state"), "ACTIVE");

        doctor_note(findings, "link", active ? VERDICT_OK : VERDICT_WARNING, "%s is %s",
                    field_text(link, "device"), field_text(link, "state"));
        if (!active)
            doctor_prescribe(findings,
                             "bring its interface up with 'ip link set', or end a fault with "
                             "'rnicctl fault %s clear'",
                             field_text(link, "device"));
    }
}

static void print_finding(const json_t *finding)
{
    const char *status = json_string_value(json_object_get(finding, "status"));

    printf("%s%-7s%s  %-15s", output_colour(output_state_colour(status)), status,
           output_colour(COLOUR_END), field_text(finding, "check"));
    output_paragraph(stdout, field_text(finding, "finding"), FINDING_COLUMN, FINDING_COLUMN);
    if (json_is_string(json_object_get(finding, "cure")))
        printf("%*s%s\n", FINDING_COLUMN, "cure: ", field_text(finding, "cure"));
}

static int doctor(UNUSED struct invocation *invocation)
{
    json_t *findings = json_array(), *links = NULL, *finding;
    int status = EXIT_DONE;
    size_t i;

    doctor_check_host(findings);
    check_daemon(findings);
    if (rpc_socket() >= 0)
        rpc_try("link.list", NULL, &links);
    check_links(findings, links);
    doctor_check_network(findings, links);
    doctor_check_hardware(findings);
    json_array_foreach (findings, i, finding) {
        if (!strcmp(field_text(finding, "status"), verdict_names[VERDICT_PROBLEM]))
            status = EXIT_FAILED;
        if (!options.json)
            print_finding(finding);
    }
    if (options.json)
        output_json(findings);
    json_decref(links);
    json_decref(findings);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Find what would stop a first run, and say the cure",
    .run = doctor,
    .description = "This checks the installation, the kernel, the runtime folder, the daemon and "
                   "its links, RoCE's port, and for each MANA function the IOMMU, its group, "
                   "permissions and the limit on locked memory. It changes nothing. A warning "
                   "stops only some uses; with a problem the exit status is 1.",
};
