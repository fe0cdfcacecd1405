/* Appends explanations to a file in the runtime folder, and reads them back. */
#include "explain/journal.h"

#include "base/json.h"
#include "base/log.h"
#include "service/json.h"
#include "service/service.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

struct journal_path {
    char text[PATH_MAX];
};

static struct journal_path path_of(const char *folder, const char *name)
{
    struct journal_path path;

    snprintf(path.text, sizeof(path.text), "%s/%s", folder, name);
    return path;
}

static char *line_of(const struct explanation *explanation)
{
    const struct client_identity *owner = explanation->owner;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    // clang-format off
    json_t *record = json_pack("{sI so si sI so so* ss so* ss* so}",
                               "time", (json_int_t)now.tv_sec * 1000000 + now.tv_nsec / 1000,
                               "device", json_text(explanation->device),
                               "pid", owner->pid,
                               "uid", (json_int_t)owner->uid,
                               "command", json_text(owner->command),
                               "run", owner->run ? json_integer((json_int_t)owner->run) : NULL,
                               "kind", explanation->kind,
                               "qp", explanation->qp ? json_integer(explanation->qp) : NULL,
                               "status", explanation->status,
                               "message", json_text(explanation->message));
    // clang-format on
    char *line = json_line(record);

    json_decref(record);
    return line;
}

/* One write for each line: the daemons of several network namespaces may share the file. */
static int append(const char *folder, char *line)
{
    struct journal_path path = path_of(folder, EXPLAIN_FILE);
    const struct iovec parts[] = {{line, strlen(line)}, {"\n", 1}};
    int fd =
        open(path.text, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;

    if (fd < 0)
        return -errno;
    int error = writev(fd, parts, ARRAY_SIZE(parts)) < 0 ? -errno : 0;

    if (!fstat(fd, &status) && status.st_size > EXPLAIN_FILE_BYTES)
        rename(path.text, path_of(folder, EXPLAIN_OLDER_FILE).text);
    close(fd);
    return error;
}

void explain_record(const struct explanation *explanation)
{
    char *line = line_of(explanation);
    int error = line ? append(service_runtime_dir(), line) : -ENOMEM;

    if (error)
        log_warning("cannot keep an explanation (%s): %s", strerror(-error), explanation->message);
    free(line);
}

/* A line that was cut short, by a full disk or a crash, is passed over. */
static void read_file(const char *name, json_t *records)
{
    FILE *file = fopen(path_of(service_runtime_dir(), name).text, "re");
    size_t capacity = 0;
    char *line = NULL;

    if (!file)
        return;
    while (getline(&line, &capacity, file) > 0) {
        json_t *record = json_parse(line, strlen(line), 0, NULL);

        if (json_is_object(record))
            json_array_append(records, record);
        json_decref(record);
    }
    free(line);
    fclose(file);
}

json_t *explain_read(void)
{
    json_t *records = json_array();

    if (records) {
        read_file(EXPLAIN_OLDER_FILE, records);
        read_file(EXPLAIN_FILE, records);
    }
    return records;
}

void explain_copy_to(const char *folder)
{
    json_t *records = explain_read(), *record;
    size_t i;

    json_array_foreach (records, i, record) {
        char *line = json_line(record);

        if (line)
            append(folder, line);
        free(line);
    }
    json_decref(records);
}
