/* A fuzz target's entry point, and how it takes its input apart. Past the end come zeros. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
    const uint8_t *data;
    size_t size; /* left */
};

static inline void input_bytes(struct input *input, void *to, size_t size)
{
    size_t taken = size < input->size ? size : input->size;

    memset(to, 0, size);
    if (!taken)
        return;
    memcpy(to, input->data, taken);
    input->data += taken;
    input->size -= taken;
}

static inline uint64_t input_number(struct input *input, size_t size)
{
    uint64_t value = 0;

    input_bytes(input, &value, size);
    return value;
}

#define input_u8(input) ((uint8_t)input_number(input, 1))
#define input_u16(input) ((uint16_t)input_number(input, 2))
#define input_u32(input) ((uint32_t)input_number(input, 4))
#define input_u64(input) input_number(input, 8)
