/* Two connected RC queue pairs, `a` and `b`, for short programs that are wrong or right. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    DEPTH = 5, /* the device would grant 8 */
    SLOT = 64,
};

struct side {
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct ibv_qp_attr attr; /* what connect_sides() gives it */
    char (*slots)[SLOT];     /* one registered page */
    struct ibv_mr *mr;
};

extern struct ibv_context *context;
extern struct ibv_pd *pd;
extern struct ibv_comp_channel *channel;
extern struct ibv_srq *srq; /* b's, if it is set before make_sides() */
extern struct side a, b;
extern bool wrong; /* the program is to make its mistake */

/* Exits with status 1 unless the condition holds. */
#define must(condition) must_hold(condition, #condition, __LINE__)
void must_hold(bool holds, const char *text, int line);

void make_sides(int cq_size);
void connect_sides(void);

/* Both of those, with CQs that are large enough. */
void set_up(void);

/* The slot is the request's wr_id too. A write or read is of the peer's slot `far`. */
struct ibv_send_wr *work(const struct side *side, enum ibv_wr_opcode opcode, int slot, int far,
                         unsigned flags);
void post(const struct side *side, struct ibv_send_wr *wr);
void post_receive(const struct side *side, int slot);

/* Polls until there is a completion. finish() demands that it is a success. */
struct ibv_wc next_completion(const struct side *side);
struct ibv_wc finish(const struct side *side);

/* Waits for an event on the channel, and does not acknowledge it. */
void take_event(void);

/* Declares a program. main() runs the one that is named, and destroys what is left. */
#define PROGRAM(name)                                                                              \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_program(#name, name);                                                                  \
    }                                                                                              \
    static void name(void)

void add_program(const char *name, void (*run)(void));
