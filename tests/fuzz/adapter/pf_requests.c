/*
 * Sends the PF any requests, amid traffic: changed copies of those that built the scene, and every
 * other command with any arguments. Afterwards a reset must free everything.
 */
#include "extension/cqe.h"
#include "fuzz/adapter/scene.h"

static const uint32_t first_codes[] = {0, 64, 0x20000, 0x30000, 0x7e0000};

/* A request may turn the channel's own rings into something else, so no response is read. */
static void submit(const void *request, uint32_t size)
{
    rig_submit(request, size);
    rig_settle();
}

/* Handles count up from 1, so a byte can name any of them. */
static void put_handles(struct input *input, union message_buffer *message)
{
    for (int left = input_u8(input) % 8; left; left--) {
        uint8_t word = input_u8(input) % 16, value = input_u8(input);

        message->words[sizeof(struct mana_request) / 8 + word] =
            value < 240 ? value : rig.function->shared.regions.last_handle - value % 16;
    }
}

static void repeat_request(struct input *input)
{
    union message_buffer message = {.words = {0}};

    memcpy(&message, scene.requests[input_u8(input) % scene.request_count],
           sizeof(scene.requests[0]));

    uint32_t size = message.request.header.size;

    put_handles(input, &message);
    scene_spoil(input, &message, size);
    submit(&message, size);
}

static void new_request(struct input *input)
{
    uint32_t first = first_codes[input_u8(input) % ARRAY_SIZE(first_codes)];
    uint32_t code = first + input_u8(input) % 64;
    union message_buffer message = {.words = {0}};

    message.request = rig_header(code, first == 0x20000 ? MANA_DEVICE_ETHERNET : MANA_DEVICE_RDMA,
                                 sizeof(message));
    message.words[sizeof(struct mana_request) / 8] = scene.adapter;
    input_bytes(input, &message.request + 1, input_u8(input) % 128);
    put_handles(input, &message);
    submit(&message, sizeof(message));
}

/* Over the buffer, for the next request to take. */
static void new_region(struct input *input)
{
    static const uint32_t lengths[] = {4096, 4096 + 16, 4096 + sizeof(struct ext_cq_trailer), 8192,
                                       8192 + sizeof(struct ext_cq_trailer)};
    union message_buffer message;
    struct mana_create_region_request *request = (void *)&message;
    uint32_t length = lengths[input_u8(input) % ARRAY_SIZE(lengths)];
    uint32_t pages = align_up(length, MANA_PAGE_SIZE) / MANA_PAGE_SIZE;
    uint32_t size = sizeof(*request) + pages * sizeof(uint64_t);

    *request = (struct mana_create_region_request){
        rig_header(MANA_CMD_CREATE_REGION, MANA_DEVICE_NONE, size), length, 0, 0, pages, pages};
    for (uint32_t i = 0; i < pages; i++)
        request->pages[i] = scene.buffer + (uint64_t)input_u8(input) * MANA_PAGE_SIZE;
    submit(request, size);
}

static void unmap_everything(struct input *input)
{
    if (input_u8(input) == UINT8_MAX)
        dma_space_unmap(&rig.function->shared.space, 0, UINT64_MAX);
}

static void (*const steps[])(struct input *input) = {
    repeat_request, repeat_request, new_request,   new_request,
    new_region,     scene_send,     scene_receive, unmap_everything,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};

    scene_start(SCENE_IN_THE_ADAPTER);
    while (input.size)
        steps[input_u8(&input) % ARRAY_SIZE(steps)](&input);
    scene_stop();
    return 0;
}
