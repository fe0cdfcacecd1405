/* Contexts: programs that host their own engines, and meet the firmware with no daemon between. */
#include <errno.h>

#include "extension/vfio_user.h"
#include "pci/session.h"
#include "rdma/device.h"

int session_attach_context(struct session *session, struct exchange *exchange)
{
    const struct ext_attach_context *request = exchange->request;
    struct member *member;

    if (request->context == 0 || request->doorbell_page >= DOORBELL_PAGES ||
        exchange->fds.count != 1)
        return -EINVAL;
    int error = fabric_attach(&session->function->rdma.fabric, request,
                              descriptors_take(&exchange->fds, 0), &member);

    if (!error && (error = map_add(&session->contexts, request->context, member)))
        fabric_detach(member);
    return error;
}

int session_detach_context(struct session *session, struct exchange *exchange)
{
    const struct ext_detach_context *request = exchange->request;
    struct member *member = map_remove(&session->contexts, request->context);

    if (member)
        fabric_detach(member);
    return member ? 0 : -ENOENT;
}

void session_detach_all_contexts(struct session *session)
{
    size_t cursor = 0;

    for (struct member *member; (member = map_next(&session->contexts, &cursor));)
        fabric_detach(member);
    map_clear(&session->contexts);
}
