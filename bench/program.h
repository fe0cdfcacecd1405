/* What the benchmarks that are verbs programs share. Each call ends the program if it fails. */
#pragma once

#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "connect.h"

struct device {
    struct ibv_context *context;
    struct ibv_pd *pd;
    union ibv_gid gid;
};

static inline void *made(void *object, const char *what)
{
    if (!object)
        err(1, "cannot make %s", what);
    return object;
}

/* `error` is an errno value, or negative if errno has it. */
static inline void done(int error, const char *what)
{
    if (error)
        errx(1, "cannot %s: %s", what, strerror(error < 0 ? errno : error));
}

static inline struct device open_first_device(void)
{
    struct ibv_device **devices = made(ibv_get_device_list(NULL), "a device list");
    struct device device;

    if (!devices[0])
        errx(1, "there is no device");
    device.context = made(ibv_open_device(devices[0]), "a context");
    device.pd = made(ibv_alloc_pd(device.context), "a protection domain");
    done(ibv_query_gid(device.context, 1, 0, &device.gid), "read GID 0");
    ibv_free_device_list(devices);
    return device;
}

static inline struct ibv_qp *make_qp(const struct device *device, struct ibv_cq *cq,
                                     enum ibv_qp_type type, uint32_t depth)
{
    struct ibv_qp_init_attr shape = {
        .send_cq = cq,
        .recv_cq = cq,
        .cap = {depth, depth, 1, 1, 0},
        .qp_type = type,
    };

    return made(ibv_create_qp(device->pd, &shape), "a queue pair");
}

static inline struct ibv_ah_attr own_address(const struct device *device)
{
    return (struct ibv_ah_attr){
        .is_global = 1,
        .port_num = 1,
        .grh = {.dgid = device->gid, .hop_limit = 1},
    };
}

/* Connects to a queue pair of the same device. */
static inline void connect_qp(const struct device *device, struct ibv_qp *qp, uint32_t peer)
{
    raise_to_rts(qp, &(struct ibv_qp_attr){
                         .port_num = 1,
                         .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                         .path_mtu = IBV_MTU_1024,
                         .dest_qp_num = peer,
                         .ah_attr = own_address(device),
                         .min_rnr_timer = 1,
                         .timeout = 18,
                         .retry_cnt = 7,
                         .rnr_retry = 7,
                     });
}

/* Returns how many completions it took, all of them successful. */
static inline int poll_successes(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
    int count = ibv_poll_cq(cq, most, completions);

    if (count < 0)
        errx(1, "cannot poll");
    for (int i = 0; i < count; i++)
        if (completions[i].status)
            errx(1, "a request failed: %s", ibv_wc_status_str(completions[i].status));
    return count;
}

/* The sum, in bytes, of the lines that start with `label` in each process's `file` under /proc. */
static inline double sum_of_kilobytes(const pid_t *processes, size_t count, const char *file,
                                      const char *label)
{
    double total = 0;

    for (size_t i = 0; i < count; i++) {
        char line[256];

        snprintf(line, sizeof(line), "/proc/%d/%s", processes[i], file);
        FILE *stream = made(fopen(line, "re"), line);

        while (fgets(line, sizeof(line), stream))
            if (!strncmp(line, label, strlen(label)))
                total += 1024 * strtod(line + strlen(label), NULL);
        fclose(stream);
    }
    return total;
}

/* Anonymous and shared memory, each page counted once. Files are left out. */
static inline double resident_bytes(const pid_t *processes, size_t count)
{
    return sum_of_kilobytes(processes, count, "smaps_rollup", "Pss_Anon:") +
           sum_of_kilobytes(processes, count, "smaps_rollup", "Pss_Shmem:");
}
