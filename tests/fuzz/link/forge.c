/* Writes frames that are nearly right, and bytes that are not, into a pair of rings. */
#include "fuzz/link/forge.h"

void forge_frame(struct input *input, struct ring_end *end, struct roce_packet packet,
                 uint16_t addresses, struct route route)
{
    uint8_t choice = input_u8(input);

    if (choice >= 224) {
        packet.operation = FRAME_INQUIRY + choice % 3;
        packet.length = 0;
        packet.msn = input_u8(input);
    }
    if (!ring_reserve(end, &packet))
        return;
    struct frame *frame = (struct frame *)(end->out.bytes + end->out.written % end->size);

    memset(packet.payload, 0xee, packet.length);
    if (packet.service == ROCE_UD)
        scene_spoil(input, &route, sizeof(route));
    ring_send(end, &packet, addresses, packet.service == ROCE_UD ? &route : NULL);
    scene_spoil(input, &frame->header, sizeof(frame->header));
}

/* Frames that the reader will take for new: copies of one header, up to a whole ring of them. */
static void stamp_units(struct input *input, struct ring_end *end)
{
    uint8_t choice = input_u8(input);
    uint32_t count = choice < 250 ? choice % 4 + 1U : end->size / FRAME_UNIT - choice % 4;
    struct frame_header header;

    input_bytes(input, &header, sizeof(header));
    for (; count; count--, end->out.written += FRAME_UNIT) {
        struct frame *frame = (struct frame *)(end->out.bytes + end->out.written % end->size);

        frame->header = header;
        frame->stamp = end->out.written ^ end->out.secret;
    }
}

static void spoil_control(struct input *input, struct ring_control *control)
{
    uint8_t choice = input_u8(input);

    control->sleep = input_u8(input);
    control->wants_room = input_u8(input);
    control->consumed += (uint64_t)(int8_t)input_u8(input) << choice % 64;
    control->secret ^= choice / 128 * 2ULL;
}

void forge_anything(struct input *input, struct ring_end *end)
{
    uint8_t choice = input_u8(input);

    if (choice % 4 == 0) {
        stamp_units(input, end);
    } else if (choice % 4 == 1) {
        spoil_control(input, choice & 4 ? end->in.control : end->out.control);
    } else if (choice % 4 == 2) {
        /* A spoilt length leaves the reader somewhere else. */
        end->out.written = align_down(ring_consumed(end), FRAME_UNIT);
    } else {
        uint32_t offset = input_u32(input) % end->size;
        uint8_t size = input_u8(input);

        input_bytes(input, (choice & 4 ? end->in.bytes : end->out.bytes) + offset,
                    MIN(size, end->size - offset));
    }
}
