/* The rig's function and its vfio-user client. */
#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "adapter/support/rig.h"
#include "extension/vfio_user.h"

enum {
    SETTLING_TURNS = 4
};

struct rig rig;

struct function_setup rig_defaults(void)
{
    return (struct function_setup){.vectors = RIG_VECTORS,
                                   .max_page_size = FIRMWARE_LARGEST_PAGE,
                                   .extensions = true,
                                   .mac = {RIG_MAC},
                                   .tap_fd = -1};
}

static void session_ended(void *owner UNUSED, int error)
{
    session_close(rig.session);
    rig.session = NULL;
    rig.session_error = error;
}

void rig_create(struct function_setup setup)
{
    int ends[2];

    memset(&rig, 0, sizeof(rig));
    rig.cable[0] = rig.cable[1] = -1;
    MUST((rig.loop = malloc(sizeof(*rig.loop))) && loop_open(rig.loop) == 0);
    setup.loop = rig.loop;
    MUST(function_create(&setup, &rig.function) == 0);
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    MUST(session_open(rig.function, ends[0], session_ended, NULL, &rig.session) == 0);
    rig.socket = ends[1];
    rig.memory_fd = memfd_create("rig", 0);
    MUST(ftruncate(rig.memory_fd, RIG_MEMORY_SIZE) == 0);
    rig.memory = mmap(NULL, RIG_MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, rig.memory_fd, 0);
    MUST(rig.memory != MAP_FAILED);
    for (int i = 0; i < RIG_VECTORS; i++)
        rig.vector[i] = eventfd(0, EFD_NONBLOCK);
}

void rig_connect(void)
{
    static const struct {
        struct vfio_user_version version;
        char text[32];
    } hello = {{VFIO_USER_MAJOR, VFIO_USER_MINOR}, "{\"rnic\":{\"version\":3}}"};
    const struct vfio_user_dma_map map = {
        sizeof(map), VFIO_USER_DMA_READABLE | VFIO_USER_DMA_WRITABLE, 0, RIG_IOVA, RIG_MEMORY_SIZE};
    const struct vfio_user_set_irqs irqs = {sizeof(irqs),
                                            VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD,
                                            VFIO_PCI_MSIX_IRQ_INDEX, 0, RIG_VECTORS};
    struct descriptors vectors = {.count = RIG_VECTORS};

    memcpy(vectors.fd, rig.vector, sizeof(rig.vector));
    MUST(rig_send(VFIO_USER_VERSION, &hello, sizeof(hello), NULL) == 0);
    MUST(rig_send(VFIO_USER_DMA_MAP, &map, sizeof(map),
                  &(struct descriptors){{rig.memory_fd}, 1}) == 0);
    MUST(rig_send(VFIO_USER_DEVICE_SET_IRQS, &irqs, sizeof(irqs), &vectors) == 0);
    rig_enable();
}

void rig_enable(void)
{
    rig_write(VFIO_PCI_CONFIG_REGION_INDEX, PCI_COMMAND, 2,
              PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
}

void rig_stop(void)
{
    session_close(rig.session);
    function_destroy(rig.function);
    loop_close(rig.loop);
    free(rig.loop);
    munmap(rig.memory, RIG_MEMORY_SIZE);
    close(rig.memory_fd);
    close(rig.socket);
    close(rig.cable[0]);
    close(rig.cable[1]);
    for (int i = 0; i < RIG_VECTORS; i++)
        close(rig.vector[i]);
}

void rig_settle(void)
{
    for (int i = 0; i < SETTLING_TURNS; i++)
        MUST(loop_turn(rig.loop, 0) == 0);
}

int rig_send(uint16_t command, const void *payload, size_t size, const struct descriptors *fds)
{
    static uint16_t id;
    struct vfio_user_header header = {++id, command, (uint32_t)(sizeof(header) + size), 0, 0};
    const struct iovec parts[] = {{&header, sizeof(header)}, {(void *)payload, size}};

    MUST(descriptors_send(rig.socket, parts, ARRAY_SIZE(parts), fds) == header.size);
    rig_settle();

    ssize_t got = read(rig.socket, &rig.reply, sizeof(rig.reply));

    MUST(got >= (ssize_t)sizeof(header) && got == rig.reply.header.size);
    MUST(rig.reply.header.id == id && rig.reply.header.command == command);
    MUST(rig.reply.header.flags ==
         (VFIO_USER_TYPE_REPLY | (rig.reply.header.error ? VFIO_USER_FLAG_ERROR : 0)));
    return -(int)rig.reply.header.error;
}

json_t *rig_control(const char *request)
{
    MUST(rig_send(EXT_VFIO_USER_CONTROL, request, strlen(request), NULL) == 0);
    return json_loadb((const char *)rig.reply.payload,
                      rig.reply.header.size - sizeof(rig.reply.header), 0, NULL);
}

uint64_t rig_read(uint32_t region, uint64_t offset, uint32_t size)
{
    const struct vfio_user_region_access access = {offset, region, size};
    uint64_t value = 0;

    MUST(rig_send(VFIO_USER_REGION_READ, &access, sizeof(access), NULL) == 0);
    memcpy(&value, rig.reply.payload + sizeof(access), size);
    return value;
}

void rig_write(uint32_t region, uint64_t offset, uint32_t size, uint64_t value)
{
    struct vfio_user_short_write write = {{offset, region, size}, {0}};

    memcpy(write.data, &value, sizeof(value));
    MUST(rig_send(VFIO_USER_REGION_WRITE, &write, sizeof(write.access) + size, NULL) == 0);
}

void rig_ring(uint32_t page, enum mana_doorbell doorbell, uint64_t value)
{
    uint64_t first = rig_read(0, MANA_REG_DOORBELL_OFFSET, 8);

    rig_write(0, first + page * rig_read(0, MANA_REG_DOORBELL_STRIDE, 2) + doorbell, 8, value);
}

uint64_t rig_interrupts(uint32_t vector)
{
    eventfd_t count;

    return eventfd_read(rig.vector[vector], &count) == 0 ? count : 0;
}
