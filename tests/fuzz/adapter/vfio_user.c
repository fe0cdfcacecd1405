/*
 * Sends the vfio-user server any messages, with any descriptors. While the framing is whole, each
 * gets exactly one reply; whatever was sent, the next client finds the function as new.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "adapter/support/rig.h"
#include "extension/vfio_user.h"
#include "fuzz/adapter/confine.h"
#include "fuzz/input.h"

static const uint16_t commands[] = {
    VFIO_USER_VERSION,
    VFIO_USER_DMA_MAP,
    VFIO_USER_DMA_UNMAP,
    VFIO_USER_DEVICE_GET_INFO,
    VFIO_USER_DEVICE_GET_REGION_INFO,
    VFIO_USER_DEVICE_GET_IRQ_INFO,
    VFIO_USER_DEVICE_SET_IRQS,
    VFIO_USER_REGION_READ,
    VFIO_USER_REGION_WRITE,
    VFIO_USER_DEVICE_RESET,
    VFIO_USER_REGION_WRITE_MULTI,
    EXT_VFIO_USER_ATTACH_CONTEXT,
    EXT_VFIO_USER_DETACH_CONTEXT,
    EXT_VFIO_USER_CONTROL,
};

static int offered[4];

static struct descriptors choose_descriptors(struct input *input)
{
    uint8_t choice = input_u8(input);
    struct descriptors fds = {.count = choice % 4};

    for (unsigned i = 0; i < fds.count; i++)
        fds.fd[i] = offered[(choice >> (2 + 2 * i)) % 4];
    return fds;
}

static void send_message(struct input *input, uint16_t command)
{
    const struct descriptors fds = choose_descriptors(input);
    uint8_t payload[UINT8_MAX];
    uint8_t size = input_u8(input);

    input_bytes(input, payload, size);
    rig_send(command, payload, size, &fds);
}

/* The rest of the input is the stream itself, in pieces. */
static void send_bytes(struct input *input)
{
    while (input->size && rig.session) {
        const struct descriptors fds = choose_descriptors(input);
        uint8_t bytes[UINT8_MAX + 1];
        const struct iovec piece = {bytes, 1 + (size_t)input_u8(input)};

        input_bytes(input, bytes, piece.iov_len);
        descriptors_send(rig.socket, &piece, 1, &fds);
        rig_settle();
        while (read(rig.socket, &rig.reply, sizeof(rig.reply)) > 0)
            continue;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    uint8_t start = input_u8(&input) % 3;
    int pipe_ends[2], socket_ends[2];

    confine_begin();
    rig_create(rig_defaults());
    MUST(pipe2(pipe_ends, O_NONBLOCK) == 0);
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, socket_ends) == 0);
    offered[0] = rig.memory_fd;
    offered[1] = rig.vector[1];
    offered[2] = socket_ends[0];
    offered[3] = pipe_ends[1];
    if (start > 0)
        rig_connect();
    if (start > 1)
        rig_establish();
    while (input.size && rig.session) {
        uint8_t choice = input_u8(&input) % (ARRAY_SIZE(commands) + 1);

        if (choice < ARRAY_SIZE(commands))
            send_message(&input, commands[choice]);
        else
            send_bytes(&input);
    }
    session_close(rig.session);
    rig.session = NULL;
    MUST(rig.function->shared.space.count == 0 && !rig.function->firmware.channel.firmware);
    rig_stop();
    close(socket_ends[0]);
    close(socket_ends[1]);
    close(pipe_ends[0]);
    close(pipe_ends[1]);
    confine_end();
    return 0;
}
