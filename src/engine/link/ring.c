/* Writes frames into a ring, and reads them once and checks them. */
#include "engine/link/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sealed_file.h"
#include "engine/transport/work.h"

enum {
    FRUGAL_BYTES = 64 << 10,
    FRUGAL_IDLE_BYTES = 4 << 10, /* a frugal writer starts over here if its reader has caught up */
    /* Payload leaves room for acknowledgements, which a queue pair may owe as it is destroyed. */
    KEPT_BYTES = 16 << 10,
    FRUGAL_KEPT_BYTES = 1 << 10,
};

int ring_make_file(uint32_t size)
{
    struct ring_control controls[2] = {0};
    int fd = sealed_file_create("rnic-link", RING_CONTROLS_BYTES + 2ULL * size, 0);

    if (fd < 0)
        return fd;
    bool drawn = getrandom(&controls[0].secret, sizeof(uint64_t), 0) == sizeof(uint64_t);

    controls[0].secret |= 1; /* so that no stamp is 0 */
    controls[1].secret = controls[0].secret;
    if (drawn && pwrite(fd, controls, sizeof(controls), 0) == sizeof(controls))
        return fd;
    close(fd);
    return -ENOMEM;
}

int ring_open(struct ring_end *end, int fd, uint32_t own, uint32_t peer)
{
    unsigned out = own < peer, in = peer < own; /* an engine's link to itself has one ring */
    struct stat file;

    if (fstat(fd, &file) < 0)
        return -errno;
    uint64_t size = ((uint64_t)file.st_size - RING_CONTROLS_BYTES) / 2;

    if (size != RING_BYTES && size != RING_UPLINK_BYTES)
        return -EPROTO;
    uint8_t *mapping = sealed_file_map(fd, (size_t)file.st_size, true);
    struct ring_control *controls = (struct ring_control *)mapping;

    if (!mapping)
        return -errno;
    uint8_t *rings = mapping + RING_CONTROLS_BYTES;

    *end = (struct ring_end){
        .mapping = mapping,
        .size = (uint32_t)size,
        .out = {&controls[out], rings + out * size, .secret = controls[out].secret},
        .in = {&controls[in], rings + in * size, .secret = controls[in].secret},
    };
    return 0;
}

void ring_close(struct ring_end *end)
{
    if (end->mapping)
        munmap(end->mapping, RING_CONTROLS_BYTES + 2 * (size_t)end->size);
    *end = (struct ring_end){0};
}

/* Where a frame's payload starts, if it is not in `small`. */
static uint32_t header_bytes(uint8_t service)
{
    return service == ROCE_UD ? 2 * FRAME_UNIT : FRAME_UNIT;
}

static uint32_t frame_bytes(uint8_t service, uint32_t length)
{
    return header_bytes(service) + (length > sizeof(uint64_t) ? align_up(length, FRAME_UNIT) : 0);
}

static struct frame *frame_to_write(const struct ring_end *end)
{
    return (struct frame *)(end->out.bytes + (end->out.written & (end->size - 1)));
}

static void stamp(struct ring_end *end, struct frame *frame, uint32_t bytes)
{
    /* Pairs with ring_has_input(). */
    atomic_store_explicit(&frame->stamp, end->out.written ^ end->out.secret, memory_order_release);
    end->out.written += bytes;
}

static bool is_free(struct ring_end *end, uint64_t bytes)
{
    uint64_t needed = end->out.written + bytes - end->size;

    return (int64_t)(end->out.consumed - needed) >= 0 ||
           (int64_t)(ring_consumed(end) - needed) >= 0;
}

/* The bytes to pass over before a frame, because it is to be at the ring's start. */
static uint32_t bytes_to_skip(struct ring_end *end, uint32_t bytes, uint32_t kept)
{
    uint32_t offset = end->out.written & (end->size - 1);
    bool starts_over = offset + bytes > (end->frugal ? FRUGAL_BYTES - kept : end->size);

    if (unlikely(end->frugal) && !starts_over && bytes <= FRUGAL_KEPT_BYTES &&
        offset % FRUGAL_IDLE_BYTES + bytes >= FRUGAL_IDLE_BYTES)
        starts_over = ring_consumed(end) == end->out.written;
    return starts_over ? end->size - offset : 0;
}

static uint32_t bytes_kept(const struct ring_end *end)
{
    return end->frugal ? FRUGAL_KEPT_BYTES : KEPT_BYTES;
}

bool ring_has_room(struct ring_end *end)
{
    uint32_t bytes = frame_bytes(ROCE_UD, ROCE_SEGMENT_BYTES);

    return is_free(end, bytes_to_skip(end, bytes, bytes_kept(end)) + bytes + bytes_kept(end));
}

bool ring_reserve(struct ring_end *end, struct roce_packet *packet)
{
    uint32_t bytes = frame_bytes(packet->service, packet->length);
    uint32_t kept = packet->operation == ROCE_ACKNOWLEDGE ? 0 : bytes_kept(end);
    uint32_t skipped = bytes_to_skip(end, bytes, kept);

    if (unlikely(!is_free(end, skipped + bytes + kept)))
        return false;
    if (unlikely(skipped)) {
        frame_to_write(end)->header = (struct frame_header){.operation = FRAME_SKIP};
        stamp(end, frame_to_write(end), skipped);
    }
    packet->payload = packet->length > sizeof(uint64_t)
                          ? (uint8_t *)frame_to_write(end) + header_bytes(packet->service)
                          : (uint8_t *)&end->out.small;
    end->out.small = packet->length ? 0 : packet->operand;
    return true;
}

void ring_send(struct ring_end *end, const struct roce_packet *packet, uint16_t addresses,
               const struct route *route)
{
    struct frame *frame = frame_to_write(end);

    if (route)
        memcpy((void *)(frame + 1), route, sizeof(*route));
    frame->header = (struct frame_header){
        .service = packet->service,
        .operation = packet->operation,
        .flags = packet->flags,
        .syndrome = packet->syndrome,
        .mtu = packet->mtu,
        .addresses = addresses,
        .qpn = packet->qpn,
        .source_qpn = packet->source_qpn,
        .psn = packet->psn,
        .length = packet->length,
        .key = route ? packet->qkey : packet->rkey,
        .number = packet->immediate | packet->msn,
        .address = packet->address,
        .extent = packet->operation == ROCE_COMPARE_SWAP ? packet->compare : packet->dma_length,
        .small = end->out.small,
    };
    stamp(end, frame, frame_bytes(packet->service, packet->length));
    /* The fence after a frame waits for its cache line. The reader is polling only the next. */
    __builtin_prefetch(end->out.bytes + ((end->out.written + 2 * FRAME_UNIT) & (end->size - 1)), 1);
    if ((packet->operation != ROCE_ACKNOWLEDGE || packet->syndrome != ROCE_ACK) &&
        !(packet->flags & ROCE_PLACED))
        end->out.urgent = end->out.written;
}

/* Holds a frame to all that a packet's format would. */
static bool is_well_formed(struct roce_packet *packet)
{
    if (unlikely(packet->operation >= ROCE_UNKNOWN))
        return packet->operation <= FRAME_TURN &&
               packet->length <= (packet->operation == ROCE_UNKNOWN ? packet->mtu : 0) &&
               packet->service != ROCE_UD;
    bool has_payload = packet->operation <= ROCE_WRITE || packet->operation == ROCE_READ_RESPONSE;
    uint32_t most = packet->service == ROCE_UD ? packet->mtu : ROCE_SEGMENT_BYTES;
    int opcode = roce_opcode_of(packet);

    packet->opcode = (uint8_t)opcode;
    return opcode >= 0 && packet->length <= (has_payload ? most : 0);
}

bool ring_take(struct ring_end *end, struct arrived_frame *frame)
{
    const struct frame *shared = ring_next_frame(end);
    const struct frame_header header = shared->header;
    uint32_t left = end->size - (end->in.read & (end->size - 1));

    atomic_signal_fence(memory_order_seq_cst); /* so that no later read goes to the ring */
    frame->addresses = header.addresses;
    frame->small = header.small;
    frame->packet = (struct roce_packet){
        .service = header.service,
        .operation = header.operation,
        .flags = header.flags,
        .syndrome = header.syndrome,
        .opcode = header.syndrome, /* of ROCE_UNKNOWN */
        .mtu = header.mtu,
        .qpn = header.qpn & ROCE_PSN_MASK,
        .psn = header.psn & ROCE_PSN_MASK,
        .msn = header.number,
        .immediate = header.number,
        .rkey = header.key,
        .dma_length = (uint32_t)header.extent,
        .qkey = header.key,
        .source_qpn = header.source_qpn & ROCE_PSN_MASK,
        .length = header.length,
        .address = header.address,
        .operand = header.small,
        .compare = header.extent,
        .payload = header.length > sizeof(uint64_t)
                       ? (uint8_t *)shared + header_bytes(header.service)
                       : (uint8_t *)&frame->small,
    };
    if (unlikely(header.operation == FRAME_SKIP)) {
        end->in.read += left;
        return true;
    }
    if (unlikely(!is_power_of_two(header.mtu) || header.mtu < ROCE_MIN_MTU ||
                 header.mtu > ROCE_MAX_MTU || !is_well_formed(&frame->packet) ||
                 frame_bytes(header.service, header.length) > left)) {
        end->in.read += FRAME_UNIT;
        return false;
    }
    if (header.service == ROCE_UD)
        memcpy(&frame->route, (const void *)(shared + 1), sizeof(frame->route));
    end->in.read += frame_bytes(header.service, header.length);
    __builtin_prefetch(ring_next_frame(end));
    return true;
}

static bool take_wish(_Atomic uint32_t *wish, uint32_t least)
{
    return unlikely(atomic_load_explicit(wish, memory_order_relaxed) >= least) &&
           atomic_exchange(wish, 0);
}

bool ring_flush(struct ring_end *end)
{
    bool took = end->in.read != end->in.flushed, wake = false;

    if (took)
        ring_release(end);
    atomic_thread_fence(memory_order_seq_cst);
    if (took)
        wake = take_wish(&end->in.control->wants_room, 1);
    if (end->out.written != end->out.flushed || end->out.insists)
        wake |= take_wish(&end->out.control->sleep,
                          end->out.urgent > end->out.flushed || end->out.insists ? RING_DOZING
                                                                                 : RING_ASLEEP);
    end->in.flushed = end->in.read;
    end->out.flushed = end->out.written;
    end->out.insists = false;
    return wake;
}

void ring_ask_for_wake(struct ring_end *end, enum ring_sleep sleep, bool wants_room)
{
    if (atomic_load_explicit(&end->in.control->sleep, memory_order_relaxed) != sleep)
        atomic_store_explicit(&end->in.control->sleep, sleep, memory_order_relaxed);
    if (wants_room)
        atomic_store_explicit(&end->out.control->wants_room, 1, memory_order_relaxed);
}

uint16_t ring_hash_addresses(const uint8_t source[16], const uint8_t destination[16])
{
    uint32_t hash = 0;

    for (int i = 0; i < 32; i++)
        hash = (hash + (i < 16 ? source[i] : destination[i - 16])) * 0x9e3779b1U;
    return hash >> 16;
}
