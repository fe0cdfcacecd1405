/* Turns a bus call into one or more vfio-user requests, and their replies into its outcome. */
#include <errno.h>
#include <string.h>

#include "bus/vfio_user/client.h"

int user_send_part(struct bus_call *call, struct user_request *request)
{
    request->arg = call;

    int error = user_connection_send(&user_bus_of(call->bus)->connection, request);

    if (!error)
        call->replies_due++;
    return error;
}

void user_send_next_part(struct bus_call *call, struct user_request *request)
{
    bus_call_record(call, user_send_part(call, request));
}

bool user_part_succeeded(struct bus_call *call, const struct user_reply *reply, const char *what)
{
    int error = reply->error;

    if (error && !reply->aborted) {
        /* These two say that the bus has gone, which is not for the adapter to say. */
        if (error == -ENODEV || error == -ECANCELED)
            error = -EIO;
        bus_fail(error, "the adapter failed to %s: %s", what, strerror(-reply->error));
    }
    bus_call_record(call, error);
    return !error;
}

void user_part_done(struct bus_call *call)
{
    if (!--call->replies_due)
        bus_call_queue(call);
}

struct user_request user_access(struct vfio_user_short_write *access, uint32_t region,
                                uint64_t offset, unsigned width, const uint64_t *value_to_write)
{
    struct user_request request = {
        .command = VFIO_USER_REGION_READ,
        .payload = access,
        .size = sizeof(access->access),
    };

    access->access = (struct vfio_user_region_access){offset, region, width};
    if (value_to_write) {
        memcpy(access->data, value_to_write, width);
        request.command = VFIO_USER_REGION_WRITE;
        request.size += width;
    } else {
        request.reply_size = sizeof(access->access) + width;
    }
    return request;
}
