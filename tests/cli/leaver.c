/*
 * A server that root starts. Usage: leaver USER-ID [VARIABLE=VALUE]
 *
 * It becomes that user, sets the variable, and only then reads sysfs and sends itself a message.
 */
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "loopback.h"

int main(int argc, char **argv)
{
    struct ibv_recv_wr *bad_receive, receive = {0};
    struct ibv_send_wr *bad_send, send = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    uid_t user = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    char state[32];

    check(!setgroups(0, NULL) && !setgid(user) && !setuid(user), "change user");
    check(argc < 3 || !putenv(argv[2]), "set the variable");
    struct loopback loopback = loopback_open(0);
    FILE *file = fopen("/sys/class/infiniband/rnic0/ports/1/state", "re");

    check(file && fgets(state, sizeof(state), file) && !fclose(file), "read sysfs");
    check(!ibv_post_recv(loopback.server, &receive, &bad_receive) &&
              !ibv_post_send(loopback.client, &send, &bad_send),
          "post");
    loopback_wait(&loopback);
    loopback_wait(&loopback);
    loopback_close(&loopback);
    printf("user %u: %s", getuid(), state);
    return 0;
}
