/* Socket activation, readiness, status text and the journal. */
#include "daemon/supervisor.h"

#define SD_JOURNAL_SUPPRESS_LOCATION /* it would always name this file */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include "base/log.h"
#include "device/device.h"

static void write_to_journal(enum log_level level, const char *message)
{
    char name[DEVICE_NAME_SIZE], device_field[DEVICE_NAME_SIZE + 16];

    /* A message about a device begins with its name. */
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(message, ": "), message);
    snprintf(device_field, sizeof(device_field), "RNIC_DEVICE=%s", name);
    sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d", level, "SYSLOG_IDENTIFIER=rnicd",
                    "RNIC_VERSION=" RNIC_VERSION, device_find(name) ? "%s" : NULL, device_field,
                    NULL);
}

void supervisor_use_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char ours[48];

    if (!stream || fstat(STDERR_FILENO, &status))
        return;
    snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    if (!strcmp(stream, ours))
        log_set_sink(write_to_journal);
}

int supervisor_socket(void)
{
    int count = sd_listen_fds(true);

    if (count <= 0)
        return count ? count : -ENOENT;
    if (count > 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, NULL, 0) <= 0)
        return -ENOTSOCK;
    return SD_LISTEN_FDS_START;
}

void supervisor_notify(const char *state)
{
    struct refusal status = {""};

    for (const struct device *device = device_next(NULL); device; device = device_next(device))
        refusal_set(&status, "%s%s%s %s", status.text, status.text[0] ? ", " : "", device->name,
                    device_state_name(device->state));
    sd_notifyf(false, "STATUS=%s\n%s", status.text[0] ? status.text : "no devices", state);
}
