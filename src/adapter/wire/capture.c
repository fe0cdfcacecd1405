/* Has libpcap write into a ring, which the loop empties into the reader's descriptor. */
#include "wire/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "engine/wire/codec.h"

enum {
    BACKLOG = 32 << 20,
    SNAP_LENGTH = sizeof(struct headers) + ROCE_MAX_PACKET,
    LONGEST_RECORD = sizeof(struct pcap_pkthdr) + SNAP_LENGTH,
};

void capture_close(struct capture *capture)
{
    if (capture->watch.fd < 0)
        return;
    if (capture->dumper)
        pcap_dump_close(capture->dumper);
    agenda_cancel_task(&capture->task);
    loop_unwatch(capture->loop, &capture->watch);
    close(capture->watch.fd);
    free(capture->backlog);
    capture->dumper = NULL;
    capture->backlog = NULL;
    capture->watch.fd = -1;
}

static void reader_left(struct capture *capture)
{
    capture_close(capture);
    capture->ended(capture);
}

static void flush(struct capture *capture)
{
    size_t at = capture->flushed % BACKLOG;
    size_t size = MIN(capture->written - capture->flushed, BACKLOG - at);
    ssize_t sent = write(capture->watch.fd, capture->backlog + at, size);

    if (sent < 0 && errno != EAGAIN) {
        reader_left(capture);
        return;
    }
    capture->flushed += MAX(sent, 0);
    /* Starting over keeps a ring that is read promptly to its first few pages. */
    if (capture->flushed == capture->written)
        capture->flushed = capture->written = 0;

    if (!capture->written && !capture->dumper)
        capture_close(capture);
    else if (loop_watch(capture->loop, &capture->watch,
                        EPOLLRDHUP | (capture->written ? EPOLLOUT : 0)))
        reader_left(capture);
}

static void flush_in_turn(struct agenda_task *task)
{
    flush(container_of(task, struct capture, task));
}

static void descriptor_ready(struct loop_watch *watch, uint32_t events)
{
    struct capture *capture = container_of(watch, struct capture, watch);

    if (events & (EPOLLERR | EPOLLHUP | EPOLLRDHUP))
        reader_left(capture);
    else
        flush(capture);
}

/* capture_packet() has made sure of the room. */
static ssize_t append(void *cookie, const char *bytes, size_t size)
{
    struct capture *capture = cookie;
    size_t at = capture->written % BACKLOG;
    size_t first = MIN(size, BACKLOG - at);

    memcpy(capture->backlog + at, bytes, first);
    memcpy(capture->backlog, bytes + first, size - first);
    capture->written += size;
    agenda_schedule(&capture->loop->agenda, &capture->task);
    return (ssize_t)size;
}

static pcap_dumper_t *open_dumper(struct capture *capture)
{
    pcap_t *format = pcap_open_dead(DLT_EN10MB, SNAP_LENGTH);

    if (!format)
        return NULL;
    FILE *stream = fopencookie(capture, "w", (cookie_io_functions_t){.write = append});
    if (stream)
        setbuf(stream, NULL);
    pcap_dumper_t *dumper = stream ? pcap_dump_fopen(format, stream) : NULL;
    pcap_close(format);
    return dumper;
}

void capture_init(struct capture *capture, struct loop *loop, void (*ended)(struct capture *))
{
    *capture = (struct capture){.loop = loop, .ended = ended, .watch = {-1, descriptor_ready}};
    agenda_task_init(&capture->task, flush_in_turn);
}

int capture_start(struct capture *capture, int fd)
{
    if (capture_is_on(capture)) {
        close(fd);
        return -EBUSY;
    }
    capture_close(capture);
    capture->watch.fd = fd;
    capture->written = capture->flushed = capture->packets = capture->dropped = 0;
    if (fcntl(fd, F_SETFL, O_NONBLOCK) || loop_watch(capture->loop, &capture->watch, EPOLLRDHUP)) {
        capture_close(capture);
        return -EBADF;
    }
    capture->backlog = malloc(BACKLOG);
    capture->dumper = capture->backlog ? open_dumper(capture) : NULL;
    if (!capture->dumper) {
        capture_close(capture);
        return -ENOMEM;
    }
    return 0;
}

void capture_stop(struct capture *capture)
{
    if (!capture->dumper)
        return;
    pcap_dump_close(capture->dumper);
    capture->dumper = NULL;
    agenda_schedule(&capture->loop->agenda, &capture->task);
}

void capture_packet(struct capture *capture, struct headers *headers, const uint8_t *packet,
                    size_t size)
{
    uint8_t frame[SNAP_LENGTH];
    size_t used = headers_size(headers);
    struct pcap_pkthdr record = {.caplen = MIN(used + size, SNAP_LENGTH), .len = used + size};

    if (likely(!capture_is_on(capture)))
        return;
    if (capture->written - capture->flushed > BACKLOG - LONGEST_RECORD) {
        capture->dropped++;
        return;
    }
    headers_finish(headers);
    memcpy(mempcpy(frame, headers, used), packet, record.caplen - used);
    gettimeofday(&record.ts, NULL);
    pcap_dump((u_char *)capture->dumper, &record, frame);
    capture->packets++;
}
