/*
 * Makes clients, connected queue pairs and regions, all alive at once, then releases them. Prints
 * the time and memory that each took, as JSON. bench/scale and bench/host run it.
 */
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
    QUEUE_PAIRS_MAX = 10000,
    REGIONS_MAX = 100000,
    REGION_BYTES = 4096,
    DEPTH = 16,
    SERVERS = 2, /* rnicd and its adapter */
};

/* The processes whose memory counts: the servers, this one, and then the clients. */
static pid_t processes[SERVERS + 1 + CLIENTS_MAX];
static size_t process_count;

static struct device self;
static struct ibv_cq *cq;
static struct ibv_qp *qps[QUEUE_PAIRS_MAX];
static struct ibv_mr *mrs[REGIONS_MAX];
static char *memory;

static struct ibv_cq *make_cq(const struct device *device)
{
    return made(ibv_create_cq(device->context, DEPTH, NULL, NULL, 0), "a CQ");
}

/* A client opens the device, says so by stopping, and closes it when it is continued. */
static void add_client(UNUSED size_t index)
{
    pid_t pid = fork();
    int status;

    done(pid < 0 ? -1 : 0, "fork");
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        struct device client = open_first_device();

        make_cq(&client);
        raise(SIGSTOP);
        _exit(ibv_close_device(client.context));
    }
    if (waitpid(pid, &status, WUNTRACED) != pid || !WIFSTOPPED(status))
        errx(1, "a client did not start");
    processes[process_count++] = pid;
}

static void remove_client(UNUSED size_t index)
{
    pid_t pid = processes[--process_count];
    int status;

    if (kill(pid, SIGCONT) || waitpid(pid, &status, 0) != pid || status)
        errx(1, "a client did not end well");
}

/* Each is connected to itself. */
static void add_qp(size_t index)
{
    qps[index] = make_qp(&self, cq, IBV_QPT_RC, DEPTH);
    connect_qp(&self, qps[index], qps[index]->qp_num);
}

static void remove_qp(size_t index)
{
    done(ibv_destroy_qp(qps[index]), "destroy a queue pair");
}

static void add_region(size_t index)
{
    mrs[index] = made(
        ibv_reg_mr(self.pd, memory + index * REGION_BYTES, REGION_BYTES, IBV_ACCESS_LOCAL_WRITE),
        "a region");
}

static void remove_region(size_t index)
{
    done(ibv_dereg_mr(mrs[index]), "deregister a region");
}

static double microseconds_for_each(void (*step)(size_t index), size_t count)
{
    uint64_t start = clock_now_ns();

    for (size_t i = 0; i < count; i++)
        step(i);
    return (double)(clock_now_ns() - start) / NS_PER_US / (double)count;
}

static struct kind {
    const char *name;
    size_t count;
    void (*add)(size_t index);
    void (*remove)(size_t index);
    double create_us, bytes;
} kinds[] = {
    {.name = "client", .count = CLIENTS_MAX, .add = add_client, .remove = remove_client},
    {.name = "queue pair", .count = QUEUE_PAIRS_MAX, .add = add_qp, .remove = remove_qp},
    {.name = "region", .count = REGIONS_MAX, .add = add_region, .remove = remove_region},
};

static void create_all(struct kind *kind)
{
    double before = resident_bytes(processes, process_count);

    kind->create_us = microseconds_for_each(kind->add, kind->count);
    kind->bytes = (resident_bytes(processes, process_count) - before) / (double)kind->count;
}

int main(int argc, char **argv)
{
    long divisor = argc == 2 + SERVERS ? strtol(argv[1], NULL, 10) : 0;

    if (divisor < 1)
        errx(2, "usage: scale DIVISOR DAEMON_PID ADAPTER_PID");
    for (; process_count < SERVERS; process_count++)
        processes[process_count] = (pid_t)strtol(argv[2 + process_count], NULL, 10);
    processes[process_count++] = getpid();
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        kinds[i].count = (kinds[i].count + (size_t)divisor - 1) / (size_t)divisor;

    /* The clients are forked before this process has a context for them to inherit. */
    create_all(&kinds[0]);
    /* Registering faults pages in, and those are the program's cost, not a region's. */
    memory = mmap(NULL, kinds[2].count * REGION_BYTES, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    done(memory == MAP_FAILED ? -1 : 0, "map the memory to register");
    self = open_first_device();
    cq = make_cq(&self);
    for (size_t i = 1; i < ARRAY_SIZE(kinds); i++)
        create_all(&kinds[i]);
    for (size_t i = ARRAY_SIZE(kinds); i--;) {
        const struct kind *kind = &kinds[i];

        printf("{\"kind\":\"%s\",\"count\":%zu,\"create_us\":%.1f,\"destroy_us\":%.1f,"
               "\"bytes\":%.0f}\n",
               kind->name, kind->count, kind->create_us,
               microseconds_for_each(kind->remove, kind->count), kind->bytes);
    }
    return 0;
}
