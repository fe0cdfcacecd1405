/* One vfio-user client's time with the function: its commands, and what it has lent. */
#include "pci/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "extension/vfio_user.h"
#include "pci/function.h"

#define GREETING_NS (30 * NS_PER_S)

/* Appends `value`, which it takes, to the reply. */
static int reply_with_json(struct exchange *exchange, json_t *value)
{
    size_t room = CONNECTION_MAX_DATA - exchange->reply_size;
    size_t size =
        json_dumpb(value, (char *)exchange->reply + exchange->reply_size, room, JSON_COMPACT);

    json_decref(value);
    if (size == 0 || size >= room)
        return size ? -EMSGSIZE : -ENOMEM;
    exchange->reply_size += (uint32_t)size;
    return 0;
}

static int reply_with(struct exchange *exchange, const void *reply, uint32_t size)
{
    memcpy(exchange->reply, reply, size);
    exchange->reply_size = size;
    return 0;
}

/* Parses the request from `offset` on, up to a NUL if there is one. No text is an empty object. */
static json_t *request_json(const struct exchange *exchange, size_t offset)
{
    const char *text = (const char *)exchange->request + offset;
    size_t length = strnlen(text, exchange->request_size - offset);
    json_t *value = length ? json_parse(text, length, 0, NULL) : json_object();

    if (json_is_object(value))
        return value;
    json_decref(value);
    return NULL;
}

static int version(struct session *session, struct exchange *exchange)
{
    const struct vfio_user_version *asked = exchange->request;
    struct vfio_user_version agreed = {VFIO_USER_MAJOR, MIN(asked->minor, VFIO_USER_MINOR)};

    if (asked->major != VFIO_USER_MAJOR)
        return -EPROTONOSUPPORT;

    json_t *offer = request_json(exchange, sizeof(*asked));

    if (!offer)
        return -EINVAL;
    session->extended = json_integer_value(json_object_get(json_object_get(offer, "rnic"),
                                                           "version")) == EXT_VFIO_USER_VERSION;
    json_decref(offer);
    reply_with(exchange, &agreed, sizeof(agreed));

    int error = reply_with_json(
        exchange,
        json_pack("{s:{s:i,s:i},s:o*}", "capabilities", "max_msg_fds", DESCRIPTORS_MAX,
                  "max_data_xfer_size", CONNECTION_MAX_DATA, "rnic",
                  session->extended ? json_pack("{s:i}", "version", EXT_VFIO_USER_VERSION) : NULL));

    if (error)
        return error;
    ((char *)exchange->reply)[exchange->reply_size++] = '\0';
    session->greeted = true;
    agenda_cancel_timer(&session->function->shared.loop->agenda, &session->greeting);
    return 0;
}

static int device_info(struct session *session UNUSED, struct exchange *exchange)
{
    const struct vfio_user_device_info info = {sizeof(info),
                                               VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
                                               VFIO_PCI_NUM_REGIONS, VFIO_PCI_NUM_IRQS};

    return reply_with(exchange, &info, sizeof(info));
}

/* No region can be mapped: a doorbell register in plain memory would lose writes. */
static int region_info(struct session *session UNUSED, struct exchange *exchange)
{
    uint32_t index = ((const struct vfio_user_region_info *)exchange->request)->index;
    struct vfio_user_region_info info = {
        .argsz = sizeof(info), .index = index, .size = registers_region_size(index)};

    if (index >= VFIO_PCI_NUM_REGIONS)
        return -EINVAL;
    if (info.size)
        info.flags = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
    return reply_with(exchange, &info, sizeof(info));
}

static uint32_t irq_count(const struct session *session, uint32_t index)
{
    return index == VFIO_PCI_MSIX_IRQ_INDEX ? session->function->shared.interrupts.count : 0;
}

static int irq_info(struct session *session, struct exchange *exchange)
{
    uint32_t index = ((const struct vfio_user_irq_info *)exchange->request)->index;
    const struct vfio_user_irq_info info = {sizeof(info), VFIO_IRQ_INFO_EVENTFD, index,
                                            irq_count(session, index)};

    return index < VFIO_PCI_NUM_IRQS ? reply_with(exchange, &info, sizeof(info)) : -EINVAL;
}

static int set_irqs(struct session *session, struct exchange *exchange)
{
    const struct vfio_user_set_irqs *set = exchange->request;
    struct interrupts *interrupts = &session->function->shared.interrupts;
    bool connect = set->flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD);

    if (set->index >= VFIO_PCI_NUM_IRQS ||
        !range_contains(0, irq_count(session, set->index), set->start, set->count) ||
        (exchange->fds.count && (!connect || exchange->fds.count != set->count)))
        return -EINVAL;
    if (!connect && set->flags != (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE))
        return -EOPNOTSUPP;
    if (!connect && set->count == 0 && set->index == VFIO_PCI_MSIX_IRQ_INDEX)
        interrupts_disconnect_all(interrupts);
    for (uint32_t i = 0; i < set->count; i++) {
        if (connect)
            interrupts_connect(interrupts, set->start + i, descriptors_take(&exchange->fds, i));
        else
            interrupts_raise(interrupts, set->start + i);
    }
    return 0;
}

static int region_read(struct session *session, struct exchange *exchange)
{
    const struct vfio_user_region_access *access = exchange->request;

    if (access->count > CONNECTION_MAX_DATA)
        return -EINVAL;
    reply_with(exchange, access, sizeof(*access));
    exchange->reply_size += access->count;
    return registers_read(session->function, access->region, access->offset,
                          (uint8_t *)exchange->reply + sizeof(*access), access->count);
}

static int region_write(struct session *session, struct exchange *exchange)
{
    const struct vfio_user_region_access *access = exchange->request;

    if (access->count != exchange->request_size - sizeof(*access))
        return -EINVAL;
    reply_with(exchange, access, sizeof(*access));
    return registers_write(session->function, access->region, access->offset,
                           (const uint8_t *)(access + 1), access->count);
}

static int reset(struct session *session, struct exchange *exchange UNUSED)
{
    function_reset(session->function);
    return 0;
}

static int control(struct session *session, struct exchange *exchange)
{
    json_t *request = request_json(exchange, 0);

    if (!request)
        return -EINVAL;

    json_t *reply =
        function_control(session->function, request, descriptors_take(&exchange->fds, 0));

    json_decref(request);
    return reply_with_json(exchange, reply);
}

static const struct {
    uint16_t command;
    uint32_t request_size;
    int (*serve)(struct session *session, struct exchange *exchange);
} handlers[] = {
    {VFIO_USER_REGION_WRITE, sizeof(struct vfio_user_region_access), region_write},
    {VFIO_USER_REGION_READ, sizeof(struct vfio_user_region_access), region_read},
    {VFIO_USER_DMA_MAP, sizeof(struct vfio_user_dma_map), session_map},
    {VFIO_USER_DMA_UNMAP, sizeof(struct vfio_user_dma_unmap), session_unmap},
    {VFIO_USER_VERSION, sizeof(struct vfio_user_version), version},
    {VFIO_USER_DEVICE_GET_INFO, sizeof(struct vfio_user_device_info), device_info},
    {VFIO_USER_DEVICE_GET_REGION_INFO, sizeof(struct vfio_user_region_info), region_info},
    {VFIO_USER_DEVICE_GET_IRQ_INFO, sizeof(struct vfio_user_irq_info), irq_info},
    {VFIO_USER_DEVICE_SET_IRQS, sizeof(struct vfio_user_set_irqs), set_irqs},
    {VFIO_USER_DEVICE_RESET, 0, reset},
    {EXT_VFIO_USER_ATTACH_CONTEXT, sizeof(struct ext_attach_context), session_attach_context},
    {EXT_VFIO_USER_DETACH_CONTEXT, sizeof(struct ext_detach_context), session_detach_context},
    {EXT_VFIO_USER_CONTROL, 0, control},
};

static int dispatch(struct session *session, struct exchange *exchange)
{
    /* VERSION comes first, and once. */
    if (session->greeted == (exchange->command == VFIO_USER_VERSION))
        return -EPROTO;
    if (exchange->command >= EXT_VFIO_USER_ATTACH_CONTEXT && !session->extended)
        return -EOPNOTSUPP;
    for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
        if (handlers[i].command == exchange->command)
            return exchange->request_size < handlers[i].request_size
                       ? -EINVAL
                       : handlers[i].serve(session, exchange);
    return -EOPNOTSUPP;
}

static int serve(struct connection *connection, struct exchange *exchange)
{
    int error = dispatch(container_of(connection, struct session, connection), exchange);

    if (error)
        log_info("refused vfio-user command %#x: %s", exchange->command, strerror(-error));
    return error;
}

static void connection_ended(struct connection *connection, int error)
{
    struct session *session = container_of(connection, struct session, connection);

    session->ended(session->owner, error == -ECONNRESET ? 0 : error);
}

static void greeting_is_late(struct agenda_timer *timer)
{
    struct session *session = container_of(timer, struct session, greeting);

    session->ended(session->owner, -ETIMEDOUT);
}

int session_open(struct function *function, int fd, void (*ended)(void *owner, int error),
                 void *owner, struct session **opened)
{
    struct session *session = calloc(1, sizeof(*session));

    if (!session)
        return -ENOMEM;
    session->function = function;
    session->ended = ended;
    session->owner = owner;
    session->greeting.expired = greeting_is_late;
    session->connection.loop = function->shared.loop;
    session->connection.serve = serve;
    session->connection.ended = connection_ended;

    int error = connection_open(&session->connection, fd);

    if (error) {
        free(session);
        return error;
    }
    agenda_set_timer(&function->shared.loop->agenda, &session->greeting,
                     clock_now_ns() + GREETING_NS);
    *opened = session;
    return 0;
}

void session_close(struct session *session)
{
    if (!session)
        return;

    struct function *function = session->function;

    function_reset(function);
    session_detach_all_contexts(session);
    dma_space_unmap(&function->shared.space, 0, UINT64_MAX);
    map_clear(&session->files);
    interrupts_disconnect_all(&function->shared.interrupts);
    agenda_cancel_timer(&function->shared.loop->agenda, &session->greeting);
    connection_close(&session->connection);
    free(session);
}
