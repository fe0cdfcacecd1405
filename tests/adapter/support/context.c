/* A context that the test plays: the socket and the shared files that a program would get. */
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "adapter/support/rig.h"
#include "base/sealed_file.h"
#include "extension/vfio_user.h"

bool rig_take_notice(const struct rig_context *context, struct notice *notice,
                     struct descriptors *fds)
{
    *fds = (struct descriptors){.count = 0};
    return descriptors_receive(context->socket, notice, sizeof(*notice), fds) > 0;
}

int rig_attach(struct rig_context *context, uint32_t id, uint32_t page, uint32_t user)
{
    const struct ext_attach_context request = {.context = id, .doorbell_page = page, .user = user};
    struct descriptors fds;
    struct notice welcome;
    int ends[2];

    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
    int error = rig_send(EXT_VFIO_USER_ATTACH_CONTEXT, &request, sizeof(request),
                         &(struct descriptors){{ends[0]}, 1});

    close(ends[0]);
    if (error) {
        close(ends[1]);
        return error;
    }
    *context = (struct rig_context){.socket = ends[1]};
    MUST(rig_take_notice(context, &welcome, &fds));
    MUST(welcome.kind == NOTICE_WELCOME && fds.count == 3);
    context->engine = welcome.engine;
    context->directory_fd = descriptors_take(&fds, 0);
    context->status = sealed_file_map(fds.fd[1], sizeof(*context->status), true);
    MUST(context->status);
    descriptors_close(&fds);
    return 0;
}

void rig_close_context(const struct rig_context *context)
{
    munmap(context->status, sizeof(*context->status));
    close(context->directory_fd);
    close(context->socket);
}
