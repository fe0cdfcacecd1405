/*
 * Makes clients, connected queue pairs and regions, all alive at once, then releases them. Prints
 * the time and memory that each took, as JSON. bench/scale runs it.
 */
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "connect.h"

enum {
    CLIENTS_MAX = 256,
    QUEUE_PAIRS_MAX = 10000,
    REGIONS_MAX = 100000,
    REGION_BYTES = 4096,
    DEPTH = 16,
    SERVERS = 2, /* rnicd and its adapter */
};

struct client {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
};

/* The processes whose memory counts: the servers, this one, and then the clients. */
static pid_t processes[SERVERS + 1 + CLIENTS_MAX];
static size_t process_count;

static struct client self;
static struct ibv_qp *qps[QUEUE_PAIRS_MAX];
static struct ibv_mr *mrs[REGIONS_MAX];
static char *memory;
static union ibv_gid gid;

static void *made(void *object, const char *what)
{
    if (!object)
        err(1, "cannot make %s", what);
    return object;
}

static void done(int error, const char *what)
{
    if (error)
        errx(1, "cannot %s: %s", what, strerror(error < 0 ? errno : error));
}

static struct client open_client(void)
{
    struct ibv_device **devices = made(ibv_get_device_list(NULL), "a device list");
    struct client client;

    if (!devices[0])
        errx(1, "there is no device");
    client.context = made(ibv_open_device(devices[0]), "a context");
    client.pd = made(ibv_alloc_pd(client.context), "a protection domain");
    client.cq = made(ibv_create_cq(client.context, DEPTH, NULL, NULL, 0), "a CQ");
    ibv_free_device_list(devices);
    return client;
}

/* A client opens the device, says so by stopping, and closes it when it is continued. */
static void add_client(UNUSED size_t index)
{
    pid_t pid = fork();
    int status;

    done(pid < 0 ? -1 : 0, "fork");
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        struct client client = open_client();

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
    struct ibv_qp_init_attr shape = {
        .send_cq = self.cq,
        .recv_cq = self.cq,
        .cap = {DEPTH, DEPTH, 1, 1, 0},
        .qp_type = IBV_QPT_RC,
    };
    struct ibv_qp *qp = qps[index] = made(ibv_create_qp(self.pd, &shape), "a queue pair");
    struct ibv_qp_attr path = {
        .port_num = 1,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = qp->qp_num,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.dgid = gid, .hop_limit = 1}},
    };

    raise_to_rts(qp, &path);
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

/* Anonymous and shared memory, each page counted once. Files are left out. */
static double resident_bytes(void)
{
    double total = 0;

    for (size_t i = 0; i < process_count; i++) {
        char line[128];

        snprintf(line, sizeof(line), "/proc/%d/smaps_rollup", processes[i]);
        FILE *file = made(fopen(line, "re"), line);

        while (fgets(line, sizeof(line), file))
            if (strstr(line, "Pss_Anon:") || strstr(line, "Pss_Shmem:"))
                total += 1024 * strtod(strchr(line, ':') + 1, NULL);
        fclose(file);
    }
    return total;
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
    double before = resident_bytes();

    kind->create_us = microseconds_for_each(kind->add, kind->count);
    kind->bytes = (resident_bytes() - before) / (double)kind->count;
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
    self = open_client();
    done(ibv_query_gid(self.context, 1, 0, &gid), "read GID 0");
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
