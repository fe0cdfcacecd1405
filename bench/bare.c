/*
 * What a message costs between two processes with no protocol: the peers of rnic's rows.
 *
 *   bare tcp-blocking|tcp-polled|store SECONDS    prints the mean and 99th percentile of half a
 *                                                 round trip of 8 bytes, in microseconds
 *   bare ring SECONDS                             prints bytes a second
 *
 * "store" is process_vm_writev into a process that spins on its own memory. "ring" moves messages
 * of 1 MiB between private buffers: one process copies into shared memory, and the other out.
 */
#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
    TRIPS_MAX = 1 << 20,
    MESSAGE_BYTES = 1 << 20,
    RING_BYTES = 256 << 10,
    PIECE_BYTES = 32 << 10,
};

static pid_t other;

/* Returns true in a child, which runs until end_child(). */
static bool start_child(void)
{
    pid_t parent = getpid(), child = fork();

    if (child < 0)
        err(1, "fork");
    other = child ? child : parent;
    if (child)
        prctl(PR_SET_PTRACER, child); /* Yama would refuse the child's stores */
    else
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return !child;
}

static void end_child(void)
{
    kill(other, SIGKILL);
    waitpid(other, NULL, 0);
}

static int connection;

static void connect_pair(int fds[2])
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    fds[0] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, &address, size) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, &address, &size) < 0 || connect(fds[0], &address, size) < 0 ||
        (fds[1] = accept(listener, NULL, NULL)) < 0)
        err(1, "connecting on loopback");
    close(listener);
    for (int i = 0; i < 2; i++)
        setsockopt(fds[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static void tcp_send(uint64_t number)
{
    if (send(connection, &number, sizeof(number), 0) != sizeof(number))
        err(1, "send");
}

static void tcp_receive(uint64_t number, int flags)
{
    uint64_t word;
    ssize_t size;

    do
        size = recv(connection, &word, sizeof(word), flags);
    while (size < 0 && errno == EAGAIN);
    if (size != sizeof(word) || word != number)
        errx(1, "a message was lost");
}

static void tcp_block(uint64_t number)
{
    tcp_receive(number, MSG_WAITALL);
}

static void tcp_poll(uint64_t number)
{
    tcp_receive(number, MSG_DONTWAIT);
}

/* Private to each process, at one address in both. */
static _Atomic uint64_t mailbox;

static void store_remotely(uint64_t number)
{
    struct iovec here = {&number, sizeof(number)}, there = {(void *)&mailbox, sizeof(number)};

    if (process_vm_writev(other, &here, 1, &there, 1, 0) != sizeof(number)) {
        warn("process_vm_writev");
        kill(other, SIGKILL); /* it would spin for ever */
        exit(1);
    }
}

static void spin_on_memory(uint64_t number)
{
    while (atomic_load_explicit(&mailbox, memory_order_relaxed) != number) {
    }
}

static const struct route {
    const char *name;
    void (*send)(uint64_t number);
    void (*await)(uint64_t number);
} routes[] = {
    {"tcp-blocking", tcp_send, tcp_block},
    {"tcp-polled", tcp_send, tcp_poll},
    {"store", store_remotely, spin_on_memory},
};

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static void print_latency(const struct route *route, uint64_t duration_ns)
{
    static uint64_t times[TRIPS_MAX];
    size_t count = 0;
    int fds[2];

    connect_pair(fds);
    bool echoes = start_child();

    connection = fds[echoes];
    close(fds[!echoes]);
    if (echoes) {
        for (uint64_t number = 1;; number++) {
            route->await(number);
            route->send(number);
        }
    }
    /* The first trip waits for the child to start. */
    route->send(1);
    route->await(1);
    uint64_t start = clock_now_ns(), now = start;

    do {
        uint64_t before = now;

        route->send(count + 2);
        route->await(count + 2);
        now = clock_now_ns();
        times[count++] = now - before;
    } while (count < TRIPS_MAX && now - start < duration_ns);
    end_child();
    qsort(times, count, sizeof(*times), compare);
    uint64_t high = times[count * 99 / 100];

    printf("%.3f %.3f\n", (double)(now - start) / (double)count / 2 / NS_PER_US,
           (double)high / 2 / NS_PER_US);
}

/* Each count of bytes is released by the side that copied them, and acquired by the other. */
struct ring {
    _Alignas(128) _Atomic uint64_t written;
    _Alignas(128) _Atomic uint64_t read;
    _Alignas(4096) char bytes[RING_BYTES];
};

_Noreturn static void fill_ring(struct ring *ring, const char *message)
{
    for (uint64_t at = 0;; at += PIECE_BYTES) {
        while (at - atomic_load_explicit(&ring->read, memory_order_acquire) == RING_BYTES) {
        }
        memcpy(ring->bytes + at % RING_BYTES, message + at % MESSAGE_BYTES, PIECE_BYTES);
        atomic_store_explicit(&ring->written, at + PIECE_BYTES, memory_order_release);
    }
}

static void take_message(struct ring *ring, char *message, uint64_t start)
{
    for (uint64_t at = start; at < start + MESSAGE_BYTES; at += PIECE_BYTES) {
        while (atomic_load_explicit(&ring->written, memory_order_acquire) == at) {
        }
        memcpy(message + (at - start), ring->bytes + at % RING_BYTES, PIECE_BYTES);
        atomic_store_explicit(&ring->read, at + PIECE_BYTES, memory_order_release);
    }
}

static void print_ring_bandwidth(uint64_t duration_ns)
{
    static _Alignas(4096) char message[MESSAGE_BYTES];
    struct ring *ring =
        mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (ring == MAP_FAILED)
        err(1, "mmap");
    if (start_child())
        fill_ring(ring, memset(message, 1, sizeof(message)));
    uint64_t start = clock_now_ns(), elapsed, bytes = 0;

    do {
        take_message(ring, message, bytes);
        bytes += MESSAGE_BYTES;
    } while ((elapsed = clock_now_ns() - start) < duration_ns);
    end_child();
    if (memchr(message, 0, sizeof(message)))
        errx(1, "part of a message was lost");
    printf("%.0f\n", (double)bytes * NS_PER_S / (double)elapsed);
}

int main(int argc, char **argv)
{
    const char *name = argc == 3 ? argv[1] : "";
    uint64_t duration_ns = argc == 3 ? (uint64_t)(strtod(argv[2], NULL) * NS_PER_S) : 0;

    if (!strcmp(name, "ring")) {
        print_ring_bandwidth(duration_ns);
        return 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
        if (!strcmp(name, routes[i].name)) {
            print_latency(&routes[i], duration_ns);
            return 0;
        }
    }
    errx(2, "usage: bare tcp-blocking|tcp-polled|store|ring SECONDS");
}
