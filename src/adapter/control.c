/* A socket for control requests, as lines of JSON, for when the vfio-user client is QEMU. */
#include "control.h"
#include "base/json.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 4096
};

static void drop_client(struct control *control)
{
    if (!control->client.ready)
        return;
    loop_unwatch(control->function->shared.loop, &control->client);
    close(control->client.fd);
    line_reader_clear(&control->reader);
    control->client.ready = NULL;
}

/* A client that leaves no room for its reply is dropped, and not waited for. */
static int answer(struct control *control, struct line *line)
{
    json_t *request = json_parse(line->text, line->length, 0, NULL);
    json_t *reply =
        json_is_object(request)
            ? function_control(control->function, request, descriptors_take(&line->fds, 0))
            : control_refuse(EINVAL, "a request is a JSON object on one line");
    char *text = json_dumps(reply, JSON_COMPACT);
    int error = text ? line_write_until(control->client.fd, text, NULL, 0) : -ENOMEM;

    free(text);
    json_decref(reply);
    json_decref(request);
    descriptors_close(&line->fds);
    return error;
}

static void readable(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct control *control = container_of(watch, struct control, client);
    struct line line;
    int error;

    do
        error = line_read(&control->reader, watch->fd, &line);
    while (!error && !(error = answer(control, &line)));
    if (error != -EAGAIN)
        drop_client(control);
}

static void arrived(struct listener *listener, int fd)
{
    struct control *control = container_of(listener, struct control, listener);

    drop_client(control);
    control->client = (struct loop_watch){fd, readable};
    control->reader = (struct line_reader){.limit = LONGEST_LINE};
    if (loop_watch(control->function->shared.loop, &control->client, EPOLLIN) < 0)
        drop_client(control);
}

int control_open(struct control *control, struct function *function, const char *path)
{
    control->function = function;
    control->listener.arrived = arrived;
    return listener_open(&control->listener, function->shared.loop, path);
}

void control_close(struct control *control)
{
    drop_client(control);
    listener_close(&control->listener);
}
