/* A library whose destructor has another thread call exit(), and gives it time to. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static void *exit_with_failure(void *unused)
{
    (void)unused;
    exit(EXIT_FAILURE);
}

__attribute__((destructor)) static void exit_again(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, exit_with_failure, NULL))
        abort();
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
}
