/*
 * Prints the 8-byte writes a second, in all, of threads that share a context. Each has its own CQ
 * and both ends of its own connection, so no peer needs a core.
 *
 *   threads COUNT SECONDS
 */
#include <pthread.h>

#include "base/clock.h"
#include "program.h"

enum {
    THREADS_MAX = 64,
    DEPTH = 64,
    WRITE_BYTES = 8
};

static struct device device;
static pthread_barrier_t ready;
static uint64_t duration_ns;

static void *write_for_a_while(void *rate)
{
    _Alignas(128) char memory[2 * WRITE_BYTES] = {0};
    struct ibv_mr *mr = made(ibv_reg_mr(device.pd, memory, sizeof(memory),
                                        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
                             "a region");
    struct ibv_cq *cq = made(ibv_create_cq(device.context, DEPTH, NULL, NULL, 0), "a CQ");
    struct ibv_qp *writer = make_qp(&device, cq, IBV_QPT_RC, DEPTH);
    struct ibv_qp *target = make_qp(&device, cq, IBV_QPT_RC, DEPTH);
    struct ibv_sge source = {(uintptr_t)memory, WRITE_BYTES, mr->lkey};
    struct ibv_send_wr *refused, request = {
                                     .sg_list = &source,
                                     .num_sge = 1,
                                     .opcode = IBV_WR_RDMA_WRITE,
                                     .send_flags = IBV_SEND_SIGNALED,
                                     .wr.rdma = {(uintptr_t)memory + WRITE_BYTES, mr->rkey},
                                 };
    struct ibv_wc completions[DEPTH];

    connect_qp(&device, writer, target->qp_num);
    connect_qp(&device, target, writer->qp_num);
    pthread_barrier_wait(&ready);
    uint64_t start = clock_now_ns(), elapsed, count = 0;

    do {
        for (int i = 0; i < DEPTH; i++)
            done(ibv_post_send(writer, &request, &refused), "post a write");
        for (int left = DEPTH; left;)
            left -= poll_successes(cq, left, completions);
        count += DEPTH;
    } while ((elapsed = clock_now_ns() - start) < duration_ns);
    *(double *)rate = (double)count * NS_PER_S / (double)elapsed;
    return NULL;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    pthread_t threads[THREADS_MAX];
    double rates[THREADS_MAX], total = 0;

    if (count < 1 || count > THREADS_MAX)
        errx(2, "usage: threads COUNT SECONDS");
    duration_ns = (uint64_t)(strtod(argv[2], NULL) * NS_PER_S);
    device = open_first_device();
    done(pthread_barrier_init(&ready, NULL, (unsigned)count), "make a barrier");
    for (long i = 0; i < count; i++)
        done(pthread_create(&threads[i], NULL, write_for_a_while, &rates[i]), "start a thread");
    for (long i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        total += rates[i];
    }
    printf("%.0f\n", total);
    return ibv_close_device(device.context);
}
