/*
 * A relay over UDP with no verbs and no protocol: one kernel copy from or to a program, the CRCs,
 * and the socket calls. A count of packets comes back, so that the receiver's socket does not
 * overflow. With SECONDS it sends, and prints bytes a second.
 *
 *   wire-ceiling OWN-ADDRESS PEER-ADDRESS [SECONDS]
 */
#include <arpa/inet.h>
#include <err.h>
#include <isa-l/crc.h>
#include <netinet/udp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    PORT = 4792,
    HEADER = 12,
    PAYLOAD = 4096,
    PACKET = HEADER + PAYLOAD + sizeof(uint32_t),
    SEGMENTS = 15, /* the most that fit a datagram */
    DATAGRAMS = 4, /* in one call, as the adapter does */
    BURST = DATAGRAMS * SEGMENTS,
    WINDOW = 256,
    MESSAGE = 1 << 20,
};

static _Alignas(PAYLOAD) uint8_t memory[MESSAGE];
static uint8_t packets[BURST][PACKET];
static struct iovec datagrams[DATAGRAMS], payloads[BURST];
static struct mmsghdr messages[DATAGRAMS];

/* The process whose `memory` stands for the program's. */
static pid_t start_owner(void)
{
    int ready[2];
    pid_t pid = pipe(ready) ? -1 : fork();

    if (pid < 0)
        err(1, "fork");
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        memset(memory, 1, MESSAGE);
        close(ready[1]);
        for (;;)
            pause();
    }
    close(ready[1]);
    if (read(ready[0], &(char){0}, 1))
        err(1, "read");
    return pid;
}

static int open_socket(const char *own, const char *peer)
{
    static const int options[][3] = {
        {SOL_SOCKET, SO_RCVBUF, 4 << 20},
        {SOL_SOCKET, SO_SNDBUF, 4 << 20},
        {SOL_UDP, UDP_GRO, 1},
        {SOL_UDP, UDP_SEGMENT, PACKET},
    };
    struct sockaddr_in here = {AF_INET, htons(PORT), {inet_addr(own)}, {0}};
    struct sockaddr_in there = {AF_INET, htons(PORT), {inet_addr(peer)}, {0}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    for (size_t i = 0; i < sizeof(options) / sizeof(*options); i++) {
        if (setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int)))
            err(1, "setsockopt");
    }
    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){10, 0}, sizeof(struct timeval)) ||
        bind(fd, (struct sockaddr *)&here, sizeof(here)) ||
        connect(fd, (struct sockaddr *)&there, sizeof(there)))
        err(1, "opening a socket at %s", own);
    return fd;
}

static uint32_t crc_of(const uint8_t *packet)
{
    return crc32_gzip_refl(0, packet, HEADER + PAYLOAD);
}

/* Where `count` packets lie in the message, after `done` have passed. */
static struct iovec place_of(uint64_t done, unsigned count)
{
    return (struct iovec){memory + done % (MESSAGE / PAYLOAD - BURST) * PAYLOAD, count * PAYLOAD};
}

/* Half of the socket's buffer goes on the kernel's records. */
static uint64_t window_of(int fd)
{
    int size = 0;

    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, &(socklen_t){sizeof(size)});
    return MAX(MIN(size / 2 / PACKET, WINDOW), BURST);
}

static void await_count(int fd, uint64_t *arrived, uint64_t count, uint64_t slack)
{
    while (*arrived + slack < count) {
        if (recv(fd, arrived, sizeof(*arrived), 0) < 0)
            err(1, "waiting for the receiver");
    }
}

static void send_for(int fd, pid_t owner, double seconds)
{
    uint64_t start = clock_now_ns(), end = start + (uint64_t)(seconds * NS_PER_S);
    uint64_t sent = 0, arrived = 0, window = window_of(fd);

    for (; clock_now_ns() < end; sent += BURST) {
        struct iovec place = place_of(sent, BURST);

        await_count(fd, &arrived, sent + BURST, window);
        if (process_vm_readv(owner, payloads, BURST, &place, 1, 0) < 0)
            err(1, "process_vm_readv");
        for (int i = 0; i < BURST; i++)
            memcpy(packets[i] + HEADER + PAYLOAD, &(uint32_t){crc_of(packets[i])},
                   sizeof(uint32_t));
        if (sendmmsg(fd, messages, DATAGRAMS, 0) != DATAGRAMS)
            err(1, "sendmmsg");
    }
    await_count(fd, &arrived, sent, 0);
    printf("%.0f\n", 1e9 * PAYLOAD * arrived / (clock_now_ns() - start));
    send(fd, "", 0, 0);
}

/* Until an empty datagram comes. */
static void receive(int fd, pid_t owner)
{
    for (uint64_t arrived = 0;;) {
        int count = recvmmsg(fd, messages, DATAGRAMS, MSG_WAITFORONE, NULL);

        if (count < 0)
            err(1, "waiting for the sender");
        if (!messages[count - 1].msg_len)
            return;
        for (int i = 0; i < count * SEGMENTS; i++) {
            if (messages[i / SEGMENTS].msg_len != SEGMENTS * PACKET ||
                memcmp(packets[i] + HEADER + PAYLOAD, &(uint32_t){crc_of(packets[i])},
                       sizeof(uint32_t)) != 0)
                errx(1, "a datagram did not arrive whole: is segmentation offload on?");
        }
        struct iovec place = place_of(arrived, count * SEGMENTS);
        if (process_vm_writev(owner, payloads, count * SEGMENTS, &place, 1, 0) < 0)
            err(1, "process_vm_writev");
        arrived += count * SEGMENTS;
        send(fd, &arrived, sizeof(arrived), 0);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4)
        errx(2, "usage: wire-ceiling OWN-ADDRESS PEER-ADDRESS [SECONDS]");
    pid_t owner = start_owner();
    int fd = open_socket(argv[1], argv[2]);

    for (int i = 0; i < BURST; i++)
        payloads[i] = (struct iovec){packets[i] + HEADER, PAYLOAD};
    for (int i = 0; i < DATAGRAMS; i++) {
        datagrams[i] = (struct iovec){packets[i * SEGMENTS], SEGMENTS * PACKET};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &datagrams[i], .msg_iovlen = 1};
    }
    if (argc == 4)
        send_for(fd, owner, strtod(argv[3], NULL));
    else
        receive(fd, owner);
    return 0;
}
