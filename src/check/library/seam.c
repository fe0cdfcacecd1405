/* Joins the run that the environment names, and gives the provider our verbs for its own. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "library/verbs.h"

struct real_verbs real;

static int board_error;

static void map_board(void)
{
    const char *path = getenv(CHECK_BOARD_VARIABLE), *seed = getenv(CHECK_SEED_VARIABLE);

    if (!path || !seed)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *board = fd < 0 || ftruncate(fd, sizeof(struct board))
                      ? MAP_FAILED
                      : mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (board == MAP_FAILED)
        board_error = errno;
    else
        world.board = board;
    world.seed = strtoull(seed, NULL, 10);
    if (fd >= 0)
        close(fd);
}

/* At the start, since a program may change its user, root folder or environment. */
__attribute__((constructor)) static void join_run(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;

    pthread_once(&once, map_board);
    errno = saved;
}

void *rnic_check_wrap(const char *name, void *verb, const struct check_services *services)
{
    join_run(); /* another library's constructor may have come before ours */
    if (board_error && !strcmp(name, "ibv_open_device"))
        fprintf(stderr, "rnicctl check: %s is not checked, as it cannot open the run's file: %s\n",
                program_invocation_short_name, strerror(board_error));
    if (!world.board)
        return verb;
    world.services = services;
#define WRAP(type, verb_name, ...)                                                                 \
    if (!strcmp(name, "ibv_" #verb_name)) {                                                        \
        real.verb_name = (__typeof__(real.verb_name))verb;                                         \
        return (void *)checked_##verb_name;                                                        \
    }
    EACH_VERB(WRAP)
    return verb;
}
