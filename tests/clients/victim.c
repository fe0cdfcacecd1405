/* The fixture's two ends as a well-behaved client, beside a child process that is not. */
#include "victim.h"

#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    HASTY_TIMEOUT = 10, /* 4 ms for each of eight tries */
};

struct peer *peer;

void leave_root(void)
{
    assert_done(setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY));
}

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
    if (getenv("RNIC_TEST_USERS"))
        leave_root();
    connect_rc();
    rng = random;
    body();
    _exit(0);
}

static struct {
    enum ibv_qp_type type;
    void (*prepare)(void), (*body)(void);
} plan;

static void connect_hastily(struct ibv_qp *qp, uint32_t number, uint8_t timeout)
{
    uint8_t usual = path.timeout;

    path.timeout = timeout;
    raise_to(qp, IBV_QPS_RTS, number);
    path.timeout = usual;
}

static void be_peer(void)
{
    there.qp = add_qp(&there, plan.type);
    connect_hastily(there.qp, peer->our_number, HASTY_TIMEOUT);
    if (plan.prepare)
        plan.prepare();
    peer->number = there.qp->qp_num;
    peer->rkey = there.mr->rkey;
    peer->address = (uintptr_t)there.memory;
    stop_here();
    plan.body();
}

static struct ibv_qp *add_side_qp(enum ibv_qp_type type, struct ibv_cq *cq)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, type);

    shape.send_cq = shape.recv_cq = cq;
    return make_qp(here.pd, &shape);
}

void start_peer(enum ibv_qp_type type, void (*prepare)(void), void (*body)(void))
{
    plan = (__typeof__(plan)){type, prepare, body};
    peer = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    peer->qp = add_side_qp(type, here.recv_cq);
    peer->our_number = peer->qp->qp_num;
    peer->pid = start_client(be_peer);
    await_stop(peer->pid);
    connect_hastily(peer->qp, peer->number, HASTY_TIMEOUT);
}

void continue_peer(void)
{
    assert_done(kill(peer->pid, SIGCONT));
}

void stay_idle(void)
{
    for (;;)
        pause();
}

void post_to_peer(enum ibv_wr_opcode opcode, uint64_t id, size_t length)
{
    struct work request = keyed_work(opcode, peer->address, peer->rkey, length);

    request.wr.wr_id = id;
    assert_done(try_post(peer->qp, request));
}

void outlast_retries(void)
{
    struct ibv_cq *cq = make_cq(here.context, 4, NULL);
    struct ibv_qp *qp = add_side_qp(IBV_QPT_RC, cq);

    connect_hastily(qp, NO_SUCH_QP, HASTY_TIMEOUT + 1);
    assert_done(try_post(qp, work(IBV_WR_SEND, 1, 0)));
    expect(cq, 1, IBV_WC_RETRY_EXC_ERR);
    assert_done(destroy(qp));
    assert_done(destroy(cq));
}

void lose_memory(struct end *end, enum loss loss)
{
    int file = memfd_create("region", MFD_CLOEXEC);

    assert_done(ftruncate(file, 4 * PAGE));
    end->memory = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    end->mr = make_mr(end->pd, end->memory, 4 * PAGE,
                      READ_WRITE | (extended ? IBV_ACCESS_REMOTE_ATOMIC : 0));
    assert_done(loss == UNMAPPED    ? munmap(end->memory + 2 * PAGE, 2 * PAGE)
                : loss == PROTECTED ? mprotect(end->memory + 2 * PAGE, 2 * PAGE, PROT_NONE)
                                    : ftruncate(file, 2 * PAGE));
    close(file);
}

static struct {
    pthread_t thread;
    struct ibv_qp **qps;
    int count;
    struct work request;
    atomic_bool ending, failed;
    atomic_long completed;
} traffic;

static int post_traffic(uint64_t index)
{
    struct ibv_send_wr *bad;

    traffic.request.wr.wr_id = index;
    return !ibv_post_send(traffic.qps[index], &traffic.request.wr, &bad);
}

/* It makes no assertion, since a forked child would inherit Check's lock. */
static void *run_traffic(void *unused)
{
    int outstanding = 0;

    for (int i = 0; i < traffic.count; i++)
        outstanding += post_traffic(i);
    while (outstanding) {
        struct ibv_wc wc;

        if (ibv_poll_cq(traffic.qps[0]->send_cq, 1, &wc) != 1)
            continue;
        traffic.failed |= wc.status != IBV_WC_SUCCESS;
        traffic.completed++;
        outstanding -= traffic.ending || traffic.failed || !post_traffic(wc.wr_id);
    }
    return unused;
}

void start_traffic(struct ibv_qp **qps, int count, struct work request)
{
    traffic = (__typeof__(traffic)){.qps = qps, .count = count, .request = request};
    traffic.request.wr.sg_list = &traffic.request.sge;
    assert_done(pthread_create(&traffic.thread, NULL, run_traffic, NULL));
    await_traffic();
}

void await_traffic(void)
{
    long before = traffic.completed;

    wait_for(traffic.completed > before + 1 || traffic.failed);
    ck_assert(!traffic.failed);
}

void end_traffic(void)
{
    traffic.ending = true;
    assert_done(pthread_join(traffic.thread, NULL));
    ck_assert(!traffic.failed);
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

size_t own_bytes(const char *field)
{
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);

    ck_assert_int_gt(read(fd, text, sizeof(text) - 1), 0);
    close(fd);
    const char *line = strstr(text, field);

    ck_assert_ptr_nonnull(line);
    return line ? strtoul(line + strlen(field), NULL, 10) << 10 : 0;
}

pid_t pid_from(const char *variable)
{
    const char *text = getenv(variable);
    long pid = text ? strtol(text, NULL, 10) : 0;

    ck_assert_msg(pid > 1, "%s is not set", variable);
    return (pid_t)pid;
}
