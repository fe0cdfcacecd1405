/* The fixture's two ends as a well-behaved client, beside a child process that is not. */
#include "victim.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t start_client(void (*body)(void))
{
    pid_t child = check_fork();

    ck_assert_int_ge(child, 0);
    if (child)
        return child;

    struct rng random = rng;

    /* A stranger would not have these. */
    for (int i = 0; i < 2; i++) {
        const struct end *victim = i ? &here : &there;

        close(victim->context->async_fd);
        close(victim->channel->fd);
    }
    connect_rc();
    rng = random;
    body();
    _exit(0);
}

void finish_client(pid_t child)
{
    int status;

    if (waitpid(child, &status, 0) != child || status)
        exit(EXIT_FAILURE); /* with no assertion, which would hide the child's message */
}

void kill_client(pid_t child)
{
    assert_done(kill(child, SIGKILL));
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
}

void stop_here(void)
{
    raise(SIGSTOP);
}

void await_stop(pid_t child)
{
    int status;

    if (waitpid(child, &status, WUNTRACED) != child || !WIFSTOPPED(status))
        exit(EXIT_FAILURE);
}

void assert_unharmed(void)
{
    struct ibv_qp *qps[] = {here.qp, there.qp};

    assert_delivered(0);
    expect_empty(here.send_cq);
    expect_empty(there.recv_cq);
    ck_assert(!is_readable(there.context->async_fd, 0));
    assert_connection_works();

    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    assert_connection_works();
    assert_done(destroy(here.qp));
    assert_done(destroy(there.qp));
    here.qp = qps[0];
    there.qp = qps[1];
    memset(there.memory, 0, MEMORY_SIZE);
}

pid_t pid_from(const char *variable)
{
    const char *text = getenv(variable);
    long pid = text ? strtol(text, NULL, 10) : 0;

    ck_assert_msg(pid > 1, "%s is not set", variable);
    return (pid_t)pid;
}
