/* Starts and stops the GDMA layer, reads BAR0, and gives up on a function that has failed. */
#include "gdma/gdma.h"

#include "gdma/hwc.h"
#include "gdma/vectors.h"
#include "mana/registers.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void gdma_bus_done(void *outcome, int error)
{
    struct bus_outcome *done = outcome;

    if (error)
        refusal_set(done->why, "%s", bus_reason());
    task_signal(&done->event, error);
}

int gdma_await_bus(struct gdma *gdma, int started, struct bus_outcome *outcome)
{
    if (started)
        gdma_bus_done(outcome, started);
    else
        bus_hasten(gdma->bus, outcome);
    return task_wait(&outcome->event);
}

struct register_read {
    struct bus_outcome outcome;
    uint64_t value;
};

static void on_read(void *arg, int error, uint64_t value)
{
    struct register_read *read = arg;

    read->value = value;
    gdma_bus_done(&read->outcome, error);
}

int gdma_read(struct gdma *gdma, uint64_t offset, unsigned int width, uint64_t *value,
              struct refusal *why)
{
    struct register_read read = {.outcome.why = why};
    int error =
        gdma_await_bus(gdma, bus_read(gdma->bus, offset, width, on_read, &read), &read.outcome);

    *value = read.value;
    return error;
}

uint64_t gdma_doorbell_offset(const struct gdma *gdma, uint32_t page)
{
    return gdma->doorbell_base + (uint64_t)page * gdma->doorbell_stride;
}

int gdma_check_doorbell(const struct gdma *gdma, uint32_t page, struct refusal *why)
{
    if (!range_contains(0, bus_info(gdma->bus)->bar_size, gdma_doorbell_offset(gdma, page),
                        MANA_PAGE_SIZE))
        return refuse(why, -EPROTO, "the PF named doorbell page %u, which is outside BAR0", page);
    return 0;
}

/* The first kind of physical function has its window in a block that a register points to. */
static int read_window_offset(struct gdma *gdma, bool is_pf, struct refusal *why)
{
    uint64_t block = 0;
    int error = is_pf ? gdma_read(gdma, MANA_PF_REG_SRIOV_OFFSET, 8, &block, why) : 0;

    if (!error)
        error = gdma_read(gdma, is_pf ? block + MANA_PF_REG_WINDOW_OFFSET : MANA_REG_WINDOW_OFFSET,
                          8, &gdma->window, why);
    gdma->window += block;
    return error;
}

static int read_registers(struct gdma *gdma, struct refusal *why)
{
    uint64_t bar_size = bus_info(gdma->bus)->bar_size;
    bool is_pf = bus_info(gdma->bus)->device_id == MANA_PCI_DEVICE_PF;
    uint64_t version, stride;
    int error = gdma_read(gdma, MANA_REG_VERSION, 4, &version, why);

    if (!error && version == UINT32_MAX)
        return refuse(why, -ENODEV,
                      "the function's registers read all ones: it is gone or in reset");
    /* Like Linux, we read no register that is narrower than 32 bits as such. */
    if (!error)
        error = gdma_read(gdma, is_pf ? MANA_PF_REG_DOORBELL_STRIDE : MANA_REG_DOORBELL_STRIDE, 4,
                          &stride, why);
    if (!error)
        error = gdma_read(gdma, is_pf ? MANA_PF_REG_DOORBELL_OFFSET : MANA_REG_DOORBELL_OFFSET, 8,
                          &gdma->doorbell_base, why);
    if (!error)
        error = read_window_offset(gdma, is_pf, why);
    if (error)
        return error;
    gdma->version = (uint32_t)version;
    stride &= UINT16_MAX;
    gdma->doorbell_stride = (uint32_t)stride;
    if (stride < MANA_PAGE_SIZE || gdma->doorbell_base >= bar_size || gdma->window % 4 ||
        !range_contains(0, bar_size, gdma->window, sizeof(struct mana_window)))
        return refuse(why, -EPROTO,
                      "doorbells at %#" PRIx64 " with stride %" PRIu64 " and a window at %#" PRIx64
                      " cannot be in a BAR0 of %" PRIu64 " bytes",
                      gdma->doorbell_base, stride, gdma->window, bar_size);
    return 0;
}

int gdma_start(struct gdma *gdma, struct refusal *why)
{
    int error = read_registers(gdma, why);

    if (!error)
        error = vectors_open(gdma, why);
    if (!error)
        error = hwc_open(gdma, why);
    return error ? error : hwc_test(gdma, why);
}

void gdma_stop(struct gdma *gdma)
{
    hwc_close(gdma);
    vectors_close(gdma);
    map_clear(&gdma->watched_cqs);
    if (gdma->broken)
        task_wait(&gdma->quiet);
}

void gdma_fail(struct gdma *gdma, const char *format, ...)
{
    struct refusal reason;
    va_list arguments;

    if (gdma->broken)
        return;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof(reason.text), format, arguments);
    va_end(arguments);
    gdma->broken = true;
    hwc_abort(gdma);
    /* Where this fails the function is lost, and unmapping is what keeps it from memory. */
    int error = bus_reset(gdma->bus, task_signal_callback, &gdma->quiet);

    if (error)
        task_signal(&gdma->quiet, error);
    gdma->failed(gdma, reason.text);
}
