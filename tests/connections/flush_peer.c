/*
 * Writes atomically to a server and flushes that, on any RoCE device: `flush-peer PORT` serves, and
 * `flush-peer PORT ADDRESS [--no-flushes]` is its client. Both exit with 0 only if every word has
 * arrived.
 */
#include <err.h>
#include <rdma/rdma_verbs.h>

#include "../verbs/fixture/flush.h"

#define WORDS 100
#define WORD(n) (0x0102030405060708ULL * ((n) + 1))
#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

struct target {
    uint64_t address;
    uint32_t rkey;
};

static void add_builders(struct rdma_cm_id *id)
{
    struct ibv_qp_init_attr_ex shape = {
        .cap = {4, 1, 1, 1, 0},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .send_ops_flags = WITH_FLUSH | IBV_QP_EX_WITH_ATOMIC_WRITE,
    };

    MUST(!rdma_create_qp_ex(id, &shape));
}

static void serve(struct rdma_cm_id *listener)
{
    static uint64_t words[WORDS];
    struct rdma_cm_event *end;
    struct rdma_cm_id *id;

    MUST(!rdma_listen(listener, 1) && !rdma_get_request(listener, &id));
    add_builders(id);
    const struct ibv_mr *mr =
        ibv_reg_mr(id->pd, words, sizeof(words), READ_WRITE | ACCESS_FLUSH_GLOBAL);

    MUST(mr);
    struct target target = {(uintptr_t)words, mr->rkey};

    MUST(!rdma_accept(id,
                      &(struct rdma_conn_param){&target, sizeof(target), 4, .initiator_depth = 4}));
    MUST(!rdma_get_cm_event(id->channel, &end) && end->event == RDMA_CM_EVENT_DISCONNECTED);
    for (int n = 0; n < WORDS; n++)
        MUST(words[n] == WORD(n));
}

static void visit(struct rdma_cm_id *id, bool flushes)
{
    struct target target;
    struct ibv_wc wc;

    add_builders(id);
    MUST(!rdma_connect(id, &(struct rdma_conn_param){NULL, 0, 4, 4, .retry_count = 7}));
    memcpy(&target, id->event->param.conn.private_data, sizeof(target));
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(id->qp);

    for (int n = 0; n < WORDS; n++) {
        uint64_t word = WORD(n), address = target.address + n * sizeof(word);

        ibv_wr_start(qp);
        qp->wr_flags = IBV_SEND_SIGNALED;
        ibv_wr_atomic_write(qp, target.rkey, address, &word);
        if (flushes)
            wr_flush(qp, target.rkey, address, sizeof(word), FLUSH_GLOBAL, n % 2);
        MUST(!ibv_wr_complete(qp));
        MUST(rdma_get_send_comp(id, &wc) == 1 && !wc.status && wc.opcode == IBV_WC_ATOMIC_WRITE);
        if (flushes)
            MUST(rdma_get_send_comp(id, &wc) == 1 && !wc.status && (int)wc.opcode == WC_FLUSH);
    }
    MUST(!rdma_disconnect(id));
}

int main(int argc, char **argv)
{
    struct rdma_addrinfo hints = {.ai_flags = argc == 2 ? RAI_PASSIVE : 0,
                                  .ai_family = AF_INET,
                                  .ai_port_space = RDMA_PS_TCP},
                         *found;
    struct rdma_cm_id *id;

    if (argc < 2 || argc > 4 || (argc == 4 && strcmp(argv[3], "--no-flushes") != 0))
        errx(2, "usage: flush-peer PORT [ADDRESS [--no-flushes]]");
    MUST(!rdma_getaddrinfo(argv[2], argv[1], &hints, &found) &&
         !rdma_create_ep(&id, found, NULL, NULL));
    rdma_freeaddrinfo(found);
    if (argc == 2)
        serve(id);
    else
        visit(id, argc == 3);
    return 0;
}
