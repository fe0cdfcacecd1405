/* `rnicctl capture`: copies a software adapter's packets to a pcap file. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "commands/commands.h"
#include "invocation/rpc.h"
#include "invocation/watch.h"

enum {
    DRAIN_TIMEOUT_S = 30
};

/* Copies what is in the pipe. Returns 1, 0 at its end, or a negative errno. */
static int copy_some(int pipe, FILE *out)
{
    char bytes[65536];
    ssize_t length = read(pipe, bytes, sizeof(bytes));

    if (length < 0 || fwrite(bytes, 1, length, out) != (size_t)length || fflush(out))
        return -errno;
    return length > 0;
}

static int finish(json_t *device, int pipe, FILE *out)
{
    json_t *totals;
    int status = rpc_call("capture.stop", device, &totals), more = 1;

    if (status)
        return status;
    alarm(DRAIN_TIMEOUT_S);
    while (more > 0)
        more = copy_some(pipe, out);
    alarm(0);
    if (more)
        status = fail(EXIT_FAILED, "cannot write the capture: %s", strerror(-more));
    else if (options.json && out != stdout)
        output_json(totals);
    else
        remark("%s packets captured, and %s missed because they were read too slowly",
               field_text(totals, "packets"), field_text(totals, "dropped"));
    json_decref(totals);
    return status;
}

static int record(const struct invocation *invocation, int pipe, FILE *out)
{
    double seconds = argument_number(invocation, "duration", 0);
    uint64_t end_ns = seconds ? clock_now_ns() + (uint64_t)(seconds * NS_PER_S) : UINT64_MAX;
    int more = 1;

    remark("capturing on %s; Ctrl-C ends it", argument_text(invocation, "device"));
    while (more > 0 && clock_now_ns() < end_ns && watch_wait(pipe, end_ns) == WATCH_READABLE)
        more = copy_some(pipe, out);
    if (more < 0)
        return fail(EXIT_FAILED, "cannot write the capture: %s", strerror(-more));
    return more ? EXIT_DONE
                : fail(EXIT_FAILED, "the adapter ended the capture; what it sent is kept");
}

/* The file is opened only now, so that a refused capture leaves an older one alone. */
static int write_capture(const struct invocation *invocation, json_t *device, int pipe)
{
    const char *path = argument_text(invocation, "file");
    FILE *out = strcmp(path, "-") != 0 ? fopen(path, "we") : stdout;

    if (!out)
        return fail(status_for_error(-errno), "cannot write %s: %s", path, strerror(errno));
    watch_begin();
    int status = record(invocation, pipe, out);

    if (!status)
        status = finish(device, pipe, out);
    if (out != stdout)
        fclose(out);
    return status;
}

static int capture(struct invocation *invocation)
{
    int ends[2];

    if (!strcmp(argument_text(invocation, "file"), "-") && isatty(STDOUT_FILENO))
        return fail(EXIT_USAGE, "packets are not for a terminal; pipe them, as to 'tshark -r -'");
    if (pipe2(ends, O_CLOEXEC))
        return fail(EXIT_FAILED, "cannot make a pipe: %s", strerror(errno));
    json_t *device = json_pack("{ss}", "device", argument_text(invocation, "device"));
    int status = rpc_call_with_fd("capture.start", device, ends[1], NULL);

    close(ends[1]);
    if (!status)
        status = write_capture(invocation, device, ends[0]);
    close(ends[0]);
    json_decref(device);
    return status;
}

const struct command capture_command = {
    .name = "capture",
    .summary = "Record a software adapter's packets for Wireshark",
    .arguments =
        (const struct argument[]){
            THE_DEVICE,
            {"-w", "file", VALUE_FILE, "FILE", "write pcap here, or with '-' to standard output",
             .required = true},
            {"--duration", "duration", VALUE_SECONDS, "TIME", .help = "stop after this long"},
            {0},
        },
    .run = capture,
    .description = "Traffic between programs on the same adapter is included: during a capture it "
                   "goes as packets, which is slower.",
    .example = "capture rnic0 -w rnic0.pcap --duration 2",
};
