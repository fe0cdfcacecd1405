/* XRC domains and receive queue pairs, which programs share. Each lasts until its last handle goes.
 */
#include "extension/commands.h"
#include "gdma/command.h"
#include "rdma/checks.h"
#include "rdma/event_socket.h"
#include "rdma/private.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    FILES_BY_USER = 256 /* each takes one of the daemon's descriptors */
};

static struct list domains = {&domains, &domains};

static dev_t file_system_of(const struct statx *file)
{
    return makedev(file->stx_dev_major, file->stx_dev_minor);
}

static struct xrc_domain *find_domain(const struct device *device, const struct statx *file)
{
    list_for_each (domain, &domains, struct xrc_domain, link)
        if (domain->device == device && domain->file >= 0 &&
            domain->file_system == file_system_of(file) && domain->inode == file->stx_ino)
            return domain;
    return NULL;
}

static uint32_t unused_number(void)
{
    static uint32_t last;
    static bool wrapped;
    bool taken;

    do {
        wrapped |= taken = !++last;
        if (wrapped)
            list_for_each (domain, &domains, struct xrc_domain, link)
                taken |= domain->number == last;
    } while (taken);
    return last;
}

/* Holds the inode, but not the client's own description of the file, which may carry its locks. */
static int hold_inode(int file)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    int held = open(path, O_PATH | O_CLOEXEC);

    return held >= 0 ? held : fcntl(file, F_DUPFD_CLOEXEC, 0);
}

static uint32_t files_held_by(uid_t uid)
{
    uint32_t count = 0;

    list_for_each (domain, &domains, struct xrc_domain, link)
        count += domain->file >= 0 && domain->creator == uid;
    return count;
}

static int create_domain(struct xrcd *xrcd, int file, const struct statx *facts,
                         struct refusal *why)
{
    const struct context *context = xrcd->object.context;

    if (file >= 0 && files_held_by(context->owner.uid) >= FILES_BY_USER)
        return refuse(why, -ENOMEM, "user %u has %d XRC domains on files, which is the limit",
                      context->owner.uid, FILES_BY_USER);
    struct xrc_domain *domain = malloc(sizeof(*domain));
    int held = domain && file >= 0 ? hold_inode(file) : -1;

    if (!domain || (file >= 0 && held < 0)) {
        free(domain);
        return refuse(why, -ENOMEM, "the daemon is out of memory or descriptors");
    }
    *domain = (struct xrc_domain){.device = context->device,
                                  .number = unused_number(),
                                  .creator = context->owner.uid,
                                  .file = held,
                                  .file_system = file_system_of(facts),
                                  .inode = facts->stx_ino};
    list_append(&domains, &domain->link);
    xrcd->domain = domain;
    return 0;
}

static int join_domain(struct xrcd *xrcd, int file, int flags, struct refusal *why)
{
    struct statx facts = {0};

    /* Whoever can see a path can have an O_PATH descriptor, which so proves no right to the file.
     */
    if (file >= 0 && ((fcntl(file, F_GETFL) & O_PATH) ||
                      statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &facts)))
        return refuse(why, -EBADF, "fd has to be a file that is open for reading or writing");
    if (file >= 0)
        xrcd->domain = find_domain(xrcd->object.context->device, &facts);
    if (xrcd->domain && (flags & O_EXCL)) {
        xrcd->domain = NULL;
        return refuse(why, -EINVAL, "oflags has O_EXCL, and the file has an XRC domain already");
    }
    if (!xrcd->domain && file >= 0 && !(flags & O_CREAT))
        return refuse(why, -EAGAIN, "oflags lacks O_CREAT, and the file has no XRC domain");
    int error = xrcd->domain ? 0 : create_domain(xrcd, file, &facts, why);

    if (!error)
        xrcd->domain->handles++;
    return error;
}

int xrcd_open(struct context *context, int file, int flags, struct xrcd **out, struct refusal *why)
{
    int error = check_extended(context->device, "XRC", why);

    if (!error && !(*out = object_new(context, OBJECT_XRCD, sizeof(**out), why)))
        error = -ENOMEM;
    else if (!error)
        error = object_finish(&(*out)->object, join_domain(*out, file, flags, why));
    if (file >= 0)
        close(file);
    return error;
}

void xrcd_release(struct object *object)
{
    struct xrc_domain *domain = ((struct xrcd *)object)->domain;

    if (!domain || --domain->handles)
        return;
    list_remove(&domain->link);
    if (domain->file >= 0)
        close(domain->file);
    free(domain);
}

static struct qp *new_handle(struct xrcd *xrcd, struct refusal *why)
{
    struct qp *qp = object_new(xrcd->object.context, OBJECT_QP, sizeof(*qp), why);

    if (!qp)
        return NULL;
    qp->type = IBV_QPT_XRC_RECV;
    qp->xrcd = xrcd;
    xrcd->object.users++;
    list_init(&qp->handles);
    return qp;
}

int xrc_create_target(struct xrcd *xrcd, struct qp **out, struct refusal *why)
{
    struct device *device = xrcd->object.context->device;
    struct ext_create_xrc_target_request request = {.xrc_domain = xrcd->domain->number};
    struct ext_create_response response;
    struct qp *qp = *out = new_handle(xrcd, why);

    if (!qp)
        return -ENOMEM;
    int error = GDMA_CALL(&device->gdma, EXT_CREATE_XRC_TARGET, &request, &response, why);

    if (!error) {
        qp->adapter_handle = response.handle;
        qp->number = response.id;
        error = object_index(&qp->object, &device->qps, qp->number, why);
    }
    return object_finish(&qp->object, error);
}

int xrc_open_target(struct xrcd *xrcd, uint32_t number, struct qp **out, struct refusal *why)
{
    struct qp *known = map_get(&xrcd->object.context->device->qps, number);

    if (!known || known->type != IBV_QPT_XRC_RECV || known->xrcd->domain != xrcd->domain)
        return refuse(why, -EINVAL, "qp_num is %u, and the domain has no such receive queue pair",
                      number);
    struct qp *qp = *out = new_handle(xrcd, why);

    if (!qp)
        return -ENOMEM;
    qp->adapter_handle = known->adapter_handle;
    qp->number = number;
    qp->attributes = known->attributes;
    qp->source = known->source;
    list_append(&known->handles, &qp->handles);
    return object_finish(&qp->object, 0);
}

bool xrc_leave_target(struct qp *qp)
{
    struct map *qps = &qp->object.context->device->qps;
    struct qp *other = list_first(&qp->handles, struct qp, handles);

    if (!other)
        return false;
    list_remove(&qp->handles);
    if (map_get(qps, qp->number) == qp) {
        map_remove(qps, qp->number);
        if (map_add(qps, qp->number, other))
            gdma_fail(object_gdma(&qp->object), "the daemon had no memory to keep a queue pair");
    }
    return true;
}

void qp_raise_event(const struct qp *qp, uint32_t type)
{
    if (!qp)
        return;
    event_socket_send(qp->object.context->events, type, qp->object.handle);
    list_for_each (other, &qp->handles, struct qp, handles)
        event_socket_send(other->object.context->events, type, other->object.handle);
}
