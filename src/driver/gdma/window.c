/* Passes the shared-memory window to the function and back. */
#include "gdma/window.h"

#include "base/clock.h"

#include <errno.h>
#include <string.h>

enum {
    WINDOW_WORDS = sizeof(struct mana_window) / sizeof(uint32_t),
    HEADER_WORD = WINDOW_WORDS - 1,
};

static int await_possession(struct gdma *gdma, uint32_t *header, struct refusal *why)
{
    uint64_t deadline = clock_now_ns() + gdma->timeout_ms * NS_PER_MS;

    for (;;) {
        uint64_t value;
        int error = gdma_read(gdma, gdma->window + offsetof(struct mana_window, header),
                              sizeof(*header), &value, why);

        if (error)
            return error;
        *header = (uint32_t)value;
        if (!(*header & MANA_WINDOW_DEVICE_OWNS))
            return 0;
        if (clock_now_ns() >= deadline)
            break;
        task_sleep(1);
    }
    if (*header == UINT32_MAX)
        return refuse(why, -ENODEV, "the shared-memory window read all ones for %u ms",
                      gdma->timeout_ms);
    return refuse(why, -ETIMEDOUT, "the function kept the shared-memory window for %u ms",
                  gdma->timeout_ms);
}

static int exchange(struct gdma *gdma, const struct mana_window *window, unsigned int first_word,
                    struct refusal *why)
{
    uint32_t words[WINDOW_WORDS], answer;
    int error = await_possession(gdma, &answer, why);

    if (error)
        return error;
    memcpy(words, window, sizeof(words));
    for (unsigned int i = first_word; i < WINDOW_WORDS; i++) {
        error = bus_write32(gdma->bus, gdma->window + i * sizeof(words[0]), words[i]);
        if (error)
            return refuse(why, error, "%s", bus_reason());
    }
    error = await_possession(gdma, &answer, why);
    if (error)
        return error;
    if (!(answer & MANA_WINDOW_RESPONSE) || MANA_GET(MANA_WINDOW_VERSION, answer) ||
        MANA_GET(MANA_WINDOW_TYPE, answer) != MANA_GET(MANA_WINDOW_TYPE, window->header))
        return refuse(why, -EPROTO, "the function answered window message %#x with %#x",
                      window->header, answer);
    if (MANA_GET(MANA_WINDOW_STATUS, answer))
        return refuse(why, -EPROTO, "the function refused window message %#x with status %#x",
                      window->header, MANA_GET(MANA_WINDOW_STATUS, answer));
    return 0;
}

int window_establish(struct gdma *gdma, const uint64_t rings[MANA_WINDOW_RINGS],
                     struct refusal *why)
{
    struct mana_window window = {.header = MANA_PUT(MANA_WINDOW_TYPE, MANA_WINDOW_ESTABLISH)};

    for (enum mana_window_ring ring = 0; ring < MANA_WINDOW_RINGS; ring++)
        mana_window_set_ring(&window, ring, rings[ring]);
    return exchange(gdma, &window, 0, why);
}

int window_destroy(struct gdma *gdma, struct refusal *why)
{
    struct mana_window window = {.header = MANA_PUT(MANA_WINDOW_TYPE, MANA_WINDOW_DESTROY)};

    return exchange(gdma, &window, HEADER_WORD, why);
}
