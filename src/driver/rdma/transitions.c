/* The table of queue pair transitions, and the names of types, states and attributes. */
#include "rdma/transitions.h"

#include "explain/names.h"

#include <stdio.h>
#include <string.h>

/* Attributes by the types of queue pair that they are for. */
struct attributes {
    uint32_t all, datagram, connected, reliable;
};

struct transition {
    bool allowed;
    struct attributes required, optional;
};

// clang-format off
#define BARE {.allowed = true}
#define INITIAL {.all = IBV_QP_PKEY_INDEX | IBV_QP_PORT, .datagram = IBV_QP_QKEY, \
                 .connected = IBV_QP_ACCESS_FLAGS}
#define RUNNING {.all = IBV_QP_CUR_STATE, .datagram = IBV_QP_QKEY, \
                 .connected = IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE, \
                 .reliable = IBV_QP_MIN_RNR_TIMER}
#define RETRIES (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define RESPONSES (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define TO_RESET_OR_ERR [IBV_QPS_RESET] = BARE, [IBV_QPS_ERR] = BARE

static const struct transition transitions[QP_STATE_COUNT][QP_STATE_COUNT] = {
    [IBV_QPS_RESET] = {
        [IBV_QPS_RESET] = BARE,
        [IBV_QPS_INIT] = {true, .required = INITIAL},
    },
    [IBV_QPS_INIT] = {
        TO_RESET_OR_ERR,
        [IBV_QPS_INIT] = {true, .optional = INITIAL},
        [IBV_QPS_RTR] = {true,
            .required = {.connected = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
                         .reliable = RESPONSES},
            .optional = {.all = IBV_QP_PKEY_INDEX, .datagram = IBV_QP_QKEY,
                         .connected = IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH}},
    },
    [IBV_QPS_RTR] = {
        TO_RESET_OR_ERR,
        [IBV_QPS_RTS] = {true, .required = {.all = IBV_QP_SQ_PSN, .reliable = RETRIES},
                         .optional = RUNNING},
    },
    [IBV_QPS_RTS] = {
        TO_RESET_OR_ERR,
        [IBV_QPS_RTS] = {true, .optional = RUNNING},
        [IBV_QPS_SQD] = {true, .optional = {.all = IBV_QP_EN_SQD_ASYNC_NOTIFY}},
    },
    [IBV_QPS_SQD] = {
        TO_RESET_OR_ERR,
        [IBV_QPS_RTS] = {true, .optional = RUNNING},
        [IBV_QPS_SQD] = {true,
            .optional = {.all = IBV_QP_PKEY_INDEX, .datagram = IBV_QP_QKEY,
                         .connected = IBV_QP_AV | IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH |
                                      IBV_QP_PATH_MIG_STATE,
                         .reliable = IBV_QP_PORT | RETRIES | RESPONSES}},
    },
    [IBV_QPS_SQE] = {
        TO_RESET_OR_ERR,
        [IBV_QPS_RTS] = {true, .optional = {.all = IBV_QP_CUR_STATE, .datagram = IBV_QP_QKEY,
                                            .connected = IBV_QP_ACCESS_FLAGS}},
    },
    [IBV_QPS_ERR] = {TO_RESET_OR_ERR},
};
// clang-format on

/* By bit number in the mask. */
static const char *const attribute_names[32] = {
    "IBV_QP_STATE",
    "IBV_QP_CUR_STATE",
    "IBV_QP_EN_SQD_ASYNC_NOTIFY",
    "IBV_QP_ACCESS_FLAGS",
    "IBV_QP_PKEY_INDEX",
    "IBV_QP_PORT",
    "IBV_QP_QKEY",
    "IBV_QP_AV",
    "IBV_QP_PATH_MTU",
    "IBV_QP_TIMEOUT",
    "IBV_QP_RETRY_CNT",
    "IBV_QP_RNR_RETRY",
    "IBV_QP_RQ_PSN",
    "IBV_QP_MAX_QP_RD_ATOMIC",
    "IBV_QP_ALT_PATH",
    "IBV_QP_MIN_RNR_TIMER",
    "IBV_QP_SQ_PSN",
    "IBV_QP_MAX_DEST_RD_ATOMIC",
    "IBV_QP_PATH_MIG_STATE",
    "IBV_QP_CAP",
    "IBV_QP_DEST_QPN",
    [25] = "IBV_QP_RATE_LIMIT",
};

uint32_t transition_ignored(enum ibv_qp_type type)
{
    return type == IBV_QPT_XRC_SEND   ? RESPONSES
           : type == IBV_QPT_XRC_RECV ? RETRIES & ~IBV_QP_TIMEOUT
                                      : 0;
}

static uint32_t for_type(const struct attributes *attributes, enum ibv_qp_type type)
{
    bool reliable = type != IBV_QPT_UC && type != IBV_QPT_UD;

    return attributes->all | (type == IBV_QPT_UD ? attributes->datagram : attributes->connected) |
           (reliable ? attributes->reliable & ~transition_ignored(type) : 0);
}

/* Lists the name of each bit that is set. */
static struct refusal list_names(uint32_t bits, const char *const *names)
{
    struct refusal list = {""};

    for (; bits; bits &= bits - 1) {
        int bit = __builtin_ctz(bits);
        const char *comma = list.text[0] ? ", " : "";

        if (names[bit])
            refusal_set(&list, "%s%s%s", list.text, comma, names[bit]);
        else
            refusal_set(&list, "%s%smask bit %d", list.text, comma, bit);
    }
    return list;
}

static uint32_t states_after(enum ibv_qp_state from)
{
    uint32_t states = 0;

    for (unsigned int to = 0; to < QP_STATE_COUNT; to++)
        states |= (uint32_t)transitions[from][to].allowed << to;
    return states;
}

int transition_check(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
                     uint32_t mask, struct refusal *why)
{
    if ((unsigned int)from >= QP_STATE_COUNT || (unsigned int)to >= QP_STATE_COUNT)
        return refuse(why, -EINVAL, "qp_state is %u, and the states are 0 (RESET) to %d (ERR)",
                      MAX((unsigned int)from, (unsigned int)to), IBV_QPS_ERR);
    const struct transition *transition = &transitions[from][to];
    uint32_t required = for_type(&transition->required, type);
    uint32_t foreign = mask & ~(IBV_QP_STATE | required | for_type(&transition->optional, type));

    if (!transition->allowed)
        return refuse(why, -EINVAL, "a queue pair cannot go from %s to %s, only to %s",
                      qp_state_names[from], qp_state_names[to],
                      list_names(states_after(from), qp_state_names).text);
    if (required & ~mask)
        return refuse(why, -EINVAL, "going from %s to %s, %s needs %s in the mask",
                      qp_state_names[from], qp_state_names[to], qp_type_name(type),
                      list_names(required & ~mask, attribute_names).text);
    if (foreign)
        return refuse(why, -EINVAL, "going from %s to %s, %s does not take %s",
                      qp_state_names[from], qp_state_names[to], qp_type_name(type),
                      list_names(foreign, attribute_names).text);
    return 0;
}
