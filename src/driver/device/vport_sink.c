/* One SQ and one RQ of the least size that Linux gives them. */
#include "device/vport_sink.h"

#include "device/vport_commands.h"
#include "gdma/region.h"
#include "mana/ethernet.h"

#include <stdlib.h>

enum {
    DEPTH = 128,
    BUFFER_BYTES = 2048, /* a longer frame is reported as cut short */
};

struct receive_wqe {
    struct mana_wqe_header header;
    uint64_t oob;
    struct mana_sge sge;
};

struct sink_queue {
    struct vport_queue made;
    struct gdma_queue ring, cq;
};

struct vport_sink {
    struct device *device;
    struct sink_queue send, receive;
    struct bus_mapping *buffer; /* every receive names this one, which nobody reads */
    bool is_open;
};

static void write_receive(struct vport_sink *sink)
{
    struct receive_wqe wqe = {
        .header.flags = MANA_PUT(MANA_WQE_SGE_COUNT, 1) | MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_8),
        .sge = {bus_mapping_page(sink->buffer, 0), sink->device->gdma.ethernet.memory_key,
                BUFFER_BYTES},
    };

    gdma_queue_write(&sink->receive.ring, &wqe, sizeof(wqe));
}

static void on_frame(void *owner, const void *entry)
{
    struct vport_sink *sink = owner;
    uint32_t type = MANA_GET(MANA_ETHERNET_CQE_TYPE, ((const struct mana_cqe *)entry)->data[0]);

    if (type != MANA_RX_OKAY && type != MANA_RX_TRUNCATED)
        return;
    sink->device->counters.vport_frames++;
    write_receive(sink);
    gdma_queue_ring(&sink->receive.ring, GDMA_RECEIVE_QUEUE);
}

static int allocate_queue(struct gdma *gdma, struct sink_queue *queue, struct refusal *why)
{
    int error = gdma_queue_allocate(gdma, &queue->ring, DEPTH * MANA_WQE_UNIT, why);

    return error ? error
                 : gdma_queue_allocate(gdma, &queue->cq, DEPTH * sizeof(struct mana_cqe), why);
}

static int open_queue(struct device *device, const struct vport *vport, struct sink_queue *queue,
                      struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    const struct region_pages rings[] = {{queue->ring.memory, .length = queue->ring.size},
                                         {queue->cq.memory, .length = queue->cq.size}};
    int error = vport_create_queue(device, vport, rings, device->ethernet_completions.id,
                                   &queue->made, why);

    queue->ring.id = queue->made.id;
    queue->cq.id = queue->made.cq_id;
    queue->ring.doorbell_page = queue->cq.doorbell_page = gdma->ethernet.doorbell_page;
    return error;
}

static void close_queue(struct device *device, struct sink_queue *queue)
{
    queue->ring.doorbell_page = queue->cq.doorbell_page = GDMA_NO_DOORBELL;
    vport_destroy_queue(device, &queue->made);
    gdma_queue_empty(&queue->cq);
    gdma_queue_empty(&queue->ring);
}

static int start_receiving(struct vport_sink *sink, struct vport *vport, struct refusal *why)
{
    struct vport_steering steering = {.rqs = {sink->receive.made.handle}, .count = 1};
    int error = gdma_cq_watch(&sink->receive.cq, on_frame, sink);

    if (error)
        return refuse(why, error, "cannot watch CQ %u", sink->receive.cq.id);
    for (int i = 0; i < DEPTH; i++)
        write_receive(sink);
    gdma_queue_ring(&sink->receive.ring, GDMA_RECEIVE_QUEUE);
    return vport_steer(sink->device, vport, &steering, why);
}

int vport_sink_make(struct device *device, struct vport *vport, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    struct vport_sink *sink = vport->sink = calloc(1, sizeof(*sink));

    if (!sink)
        return refuse_no_memory(why);
    sink->device = device;
    int error = dma_allocate(gdma, bus_daemon_context(gdma->bus), BUFFER_BYTES, &sink->buffer, why);

    if (!error)
        error = allocate_queue(gdma, &sink->send, why);
    return error ? error : allocate_queue(gdma, &sink->receive, why);
}

void vport_sink_free(struct device *device, struct vport *vport)
{
    struct vport_sink *sink = vport->sink;

    if (!sink)
        return;
    gdma_queue_close(&sink->receive.cq);
    gdma_queue_close(&sink->receive.ring);
    gdma_queue_close(&sink->send.cq);
    gdma_queue_close(&sink->send.ring);
    dma_release(&device->gdma, sink->buffer);
    free(sink);
    vport->sink = NULL;
}

int vport_sink_open(struct device *device, struct vport *vport, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    struct vport_sink *sink = vport->sink;

    sink->is_open = true;
    sink->send.made = (struct vport_queue){.type = MANA_QUEUE_SQ};
    sink->receive.made = (struct vport_queue){.type = MANA_QUEUE_RQ};
    int error =
        vport_configure(device, vport, gdma->ethernet.pd_id, gdma->ethernet.doorbell_page, why);

    if (!error)
        error = open_queue(device, vport, &sink->send, why);
    if (!error)
        error = open_queue(device, vport, &sink->receive, why);
    return error ? error : start_receiving(sink, vport, why);
}

void vport_sink_close(struct device *device, struct vport *vport)
{
    struct vport_sink *sink = vport->sink;

    if (!sink || !sink->is_open)
        return;
    sink->is_open = false;
    vport_stop_receiving(device, vport);
    close_queue(device, &sink->receive);
    close_queue(device, &sink->send);
    vport_unconfigure(device, vport);
}
