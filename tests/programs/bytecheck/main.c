/* bytecheck: a plain verbs program whose two sides check every byte that they move. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "contents.h"
#include "memory.h"
#include "peer.h"
#include "round.h"
#include "sweep.h"

/* Unregistered bytes on each side of the region. Being odd, it also unaligns the region. */
#define MARGIN ((size_t)4099)

static void check_background(const uint8_t *bytes, size_t size, const char *place)
{
    /* All are equal if each equals the one before. */
    size_t wrong = bytes[0] == BACKGROUND ? first_difference(bytes + 1, bytes, size - 1) + 1 : 0;

    if (wrong < size)
        errx(1, "stray write at offset %zu of %s", wrong, place);
}

static void print_tallies(const struct endpoint *endpoint)
{
    printf("{\"side\": \"%s\"", endpoint->side ? "client" : "server");
    for (int i = 0; i < OP_COUNT; i++)
        printf(", \"%s\": {\"messages\": %" PRIu64 ", \"bytes\": %" PRIu64 "}", operation_names[i],
               endpoint->started[i].messages, endpoint->started[i].bytes);
    puts("}");
}

static void run_side(const struct options *options, unsigned side, int peer)
{
    uint8_t stack[FIXED_MEMORY_SIZE];
    struct workload theirs;
    struct endpoint endpoint = {.options = options, .side = side, .peer = peer};

    peer_set_deadline(peer, options->deadline);
    peer_exchange(peer, &options->workload, &theirs, sizeof(theirs));
    endpoint.workload = side ? &options->workload : &theirs;

    size_t size = endpoint.workload->region;
    struct memory memory = memory_get(options->memory, size + 2 * MARGIN, stack);

    memset(memory.bytes, BACKGROUND, size + 2 * MARGIN);
    endpoint.region = memory.bytes + MARGIN;
    endpoint_open(&endpoint);
    for (uint64_t round = 0; round < endpoint.workload->rounds; round++)
        round_run(&endpoint, round);
    check_background(endpoint.region, size, "the region");
    if (endpoint.workload->sweep)
        sweep_run(&endpoint);
    endpoint_close(&endpoint);
    check_background(memory.bytes, MARGIN, "the memory before the region");
    check_background(endpoint.region + size, MARGIN, "the memory after the region");
    print_tallies(&endpoint);
    memory_put(&memory);
    close(peer);
}

static int run_pair(const struct options *options)
{
    int sockets[2];
    int status;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        err(1, "socketpair");

    pid_t server = fork();
    unsigned side = server != 0;

    if (server < 0)
        err(1, "fork");
    close(sockets[!side]);
    run_side(options, side, sockets[side]);
    return server && (waitpid(server, &status, 0) != server || status);
}

int main(int argc, char **argv)
{
    struct options options;

    options_parse(&options, argc, argv);
    if (options.pair)
        return run_pair(&options);
    run_side(&options, options.server != NULL, peer_open(&options));
    return 0;
}
