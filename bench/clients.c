/*
 * Many programs at once, each a process with a context of its own. The servers' PIDs are rnicd's
 * and its adapter's, whose time and memory count too.
 *
 *   clients WORK COUNT SECONDS DAEMON_PID ADAPTER_PID
 *
 * polling  Pairs exchange 8-byte sends. Prints the round trips a second of them all.
 * channel  The same, asleep on a channel.
 * idle     Pairs talk, and then sleep with their CQs armed. Prints the share of a core then used.
 * mesh     Each sends a datagram to every other. Prints the bytes then held, page tables included.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "program.h"

enum {
    CLIENTS_MAX = 256,
    SERVERS = 2,
    MESSAGE_BYTES = 8,
    GRH_BYTES = 40,
    QKEY = 0x1234,
    SETTLE_US = 200000,
    MESH_SECONDS = 240, /* then a datagram has been lost */
};

static struct {
    pthread_barrier_t barrier; /* of the clients and their parent */
    uint32_t qp_numbers[CLIENTS_MAX];
    _Atomic uint64_t trips;
} * shared;

static size_t count;
static useconds_t duration_us;
static pid_t processes[SERVERS + CLIENTS_MAX];

/* A client's own. */
static struct device device;
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_sge buffer;
static size_t sent, received; /* completions so far */

static void meet(void)
{
    pthread_barrier_wait(&shared->barrier);
}

static void open_client(size_t index, enum ibv_qp_type type, uint32_t depth, bool sleeps)
{
    static char memory[GRH_BYTES + MESSAGE_BYTES];

    device = open_first_device();
    struct ibv_mr *mr =
        made(ibv_reg_mr(device.pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE), "a region");

    buffer = (struct ibv_sge){(uintptr_t)memory, sizeof(memory), mr->lkey};
    channel = sleeps ? made(ibv_create_comp_channel(device.context), "a channel") : NULL;
    cq = made(ibv_create_cq(device.context, (int)(2 * depth), NULL, channel, 0), "a CQ");
    if (channel)
        done(ibv_req_notify_cq(cq, 0), "arm a CQ");
    qp = make_qp(&device, cq, type, depth);
    shared->qp_numbers[index] = qp->qp_num;
}

static void post_receive(void)
{
    struct ibv_recv_wr *refused, request = {.sg_list = &buffer, .num_sge = 1};

    done(ibv_post_recv(qp, &request, &refused), "post a receive");
}

static void post_send(struct ibv_ah *ah, uint32_t peer)
{
    struct ibv_sge message = {buffer.addr, MESSAGE_BYTES, buffer.lkey};
    struct ibv_send_wr *refused, request = {
                                     .sg_list = &message,
                                     .num_sge = 1,
                                     .opcode = IBV_WR_SEND,
                                     .send_flags = IBV_SEND_SIGNALED,
                                     .wr.ud = {ah, peer, QKEY},
                                 };

    done(ibv_post_send(qp, &request, &refused), "post a send");
}

static void await_completions(size_t sends, size_t receives)
{
    while (sent < sends || received < receives) {
        struct ibv_wc completion;
        struct ibv_cq *woken;
        void *unused;

        if (poll_successes(cq, 1, &completion)) {
            ++*(completion.opcode == IBV_WC_SEND ? &sent : &received);
        } else if (channel) {
            done(ibv_get_cq_event(channel, &woken, &unused), "wait for an event");
            ibv_ack_cq_events(cq, 1);
            done(ibv_req_notify_cq(cq, 0), "arm a CQ");
        }
    }
}

/* Goes on until the process is killed, unless `trips` comes first. */
static void exchange(size_t index, bool sleeps, size_t trips)
{
    bool leads = index % 2 == 0;

    open_client(index, IBV_QPT_RC, 4, sleeps);
    meet();
    connect_qp(&device, qp, shared->qp_numbers[index ^ 1]);
    post_receive();
    post_receive();
    meet();
    for (size_t trip = 0; trip < trips; trip++) {
        if (leads)
            post_send(NULL, 0);
        await_completions(trip + leads, trip + 1);
        post_receive();
        if (leads)
            shared->trips++;
        else
            post_send(NULL, 0);
    }
}

static void exchange_polling(size_t index)
{
    exchange(index, false, SIZE_MAX);
}

static void exchange_on_channel(size_t index)
{
    exchange(index, true, SIZE_MAX);
}

static void exchange_and_rest(size_t index)
{
    exchange(index, true, 100);
    meet();
    await_completions(SIZE_MAX, SIZE_MAX);
}

static void send_to_all(size_t index)
{
    open_client(index, IBV_QPT_UD, (uint32_t)count, true);
    struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY};
    struct ibv_ah_attr address = own_address(&device);
    struct ibv_ah *ah = made(ibv_create_ah(device.pd, &address), "an address handle");

    done(ibv_modify_qp(qp, &attributes,
                       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
         "enter INIT");
    attributes.qp_state = IBV_QPS_RTR;
    done(ibv_modify_qp(qp, &attributes, IBV_QP_STATE), "enter RTR");
    attributes.qp_state = IBV_QPS_RTS;
    done(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN), "enter RTS");
    for (size_t i = 1; i < count; i++)
        post_receive();
    meet();
    alarm(MESH_SECONDS);
    for (size_t i = 1; i < count; i++) {
        post_send(ah, shared->qp_numbers[(index + i) % count]);
        await_completions(i, i);
    }
    meet();
}

static double trips_a_second(void)
{
    meet();
    meet();
    usleep(SETTLE_US);
    uint64_t start = clock_now_ns(), before = shared->trips;

    usleep(duration_us);
    return (double)(shared->trips - before) * NS_PER_S / (double)(clock_now_ns() - start);
}

static double cpu_seconds(void)
{
    double total = 0;

    for (size_t i = 0; i < SERVERS + count; i++) {
        struct timespec used;
        clockid_t clock;

        done(clock_getcpuclockid(processes[i], &clock), "find a process's clock");
        done(clock_gettime(clock, &used), "read a process's clock");
        total += (double)used.tv_sec + (double)used.tv_nsec / NS_PER_S;
    }
    return total;
}

static double idle_share(void)
{
    meet();
    meet();
    meet();
    usleep(SETTLE_US);
    uint64_t start = clock_now_ns();
    double before = cpu_seconds();

    usleep(duration_us);
    return (cpu_seconds() - before) * NS_PER_S / (double)(clock_now_ns() - start);
}

static double bytes_held(void)
{
    meet();
    meet();
    return resident_bytes(processes, SERVERS + count) +
           sum_of_kilobytes(processes, SERVERS + count, "status", "VmPTE:");
}

static const struct work {
    const char *name;
    void (*client)(size_t index);
    double (*measure)(void);
} works[] = {
    {"polling", exchange_polling, trips_a_second},
    {"channel", exchange_on_channel, trips_a_second},
    {"idle", exchange_and_rest, idle_share},
    {"mesh", send_to_all, bytes_held},
};

/* The others would wait for a client that has ended. */
static void end_too(UNUSED int signal_number)
{
    static const char message[] = "clients: one has failed, or run out of time\n";

    _exit(write(STDERR_FILENO, message, sizeof(message) - 1) < 0 ? 2 : 1);
}

static void start_clients(const struct work *work)
{
    pthread_barrierattr_t attributes;

    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    done(shared == MAP_FAILED ? -1 : 0, "share memory");
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    done(pthread_barrier_init(&shared->barrier, &attributes, (unsigned)count + 1),
         "make a barrier");
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = end_too, .sa_flags = SA_NOCLDSTOP}, NULL);
    for (size_t i = 0; i < count; i++) {
        pid_t pid = processes[SERVERS + i] = fork();

        done(pid < 0 ? -1 : 0, "fork");
        if (pid)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work->client(i);
        for (;;)
            pause();
    }
}

/* All stop before any dies, so that none sees its peer fail. */
static void end_clients(void)
{
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = SERVERS; i < SERVERS + count; i++)
        kill(processes[i], SIGSTOP);
    for (size_t i = SERVERS; i < SERVERS + count; i++)
        waitpid(processes[i], NULL, WUNTRACED);
    for (size_t i = SERVERS; i < SERVERS + count; i++)
        kill(processes[i], SIGKILL);
    while (wait(NULL) > 0) {
    }
}

int main(int argc, char **argv)
{
    const struct work *work = NULL;

    for (size_t i = 0; argc == 4 + SERVERS && i < ARRAY_SIZE(works); i++)
        if (!strcmp(argv[1], works[i].name))
            work = &works[i];
    count = work ? strtoul(argv[2], NULL, 10) : 0;
    if (!count || count % 2 || count > CLIENTS_MAX)
        errx(2, "usage: clients polling|channel|idle|mesh COUNT SECONDS DAEMON_PID ADAPTER_PID");
    duration_us = (useconds_t)(strtod(argv[3], NULL) * 1e6);
    for (size_t i = 0; i < SERVERS; i++)
        processes[i] = (pid_t)strtol(argv[4 + i], NULL, 10);
    start_clients(work);
    printf("%.9g\n", work->measure());
    end_clients();
    return 0;
}
