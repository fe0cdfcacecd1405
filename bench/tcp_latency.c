/*
 * Prints the 99th percentile, in microseconds, of half a TCP round trip of 8 bytes on loopback.
 * qperf reports only the mean.
 *
 *   tcp-latency ROUND_TRIPS
 */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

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

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    size_t count = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
    uint64_t word = 0;
    int fds[2];

    if (!count)
        errx(2, "usage: tcp-latency ROUND_TRIPS");
    connect_pair(fds);
    pid_t echo = fork();

    if (echo < 0)
        err(1, "fork");
    close(fds[echo ? 1 : 0]);
    if (!echo) {
        while (recv(fds[1], &word, sizeof(word), MSG_WAITALL) > 0)
            send(fds[1], &word, sizeof(word), 0);
        _exit(0);
    }
    uint64_t *times = calloc(count, sizeof(*times));

    if (!times)
        err(1, "calloc");
    for (size_t i = 0; i < count; i++) {
        uint64_t start = clock_now_ns();

        if (send(fds[0], &word, sizeof(word), 0) < 0 ||
            recv(fds[0], &word, sizeof(word), MSG_WAITALL) <= 0)
            err(1, "round trip");
        times[i] = clock_now_ns() - start;
    }
    close(fds[0]);
    waitpid(echo, NULL, 0);
    qsort(times, count, sizeof(*times), compare);
    uint64_t high = times[count * 99 / 100];

    printf("%.2f\n", (double)high / 2 / NS_PER_US);
    free(times);
    return 0;
}
