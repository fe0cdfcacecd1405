/*
 * The known differences from rxe, each with the rule that decides it. "IBA" is volume 1 of the
 * InfiniBand Architecture Specification.
 */
#include "rulings.h"

#define ONE(value) (1U << (value))
#define ANY (~0U)
#define LOCAL_MISTAKES (ONE(LOCAL_KEY) | ONE(LOCAL_DOMAIN) | ONE(LOCAL_RANGE))
#define REMOTE_MISTAKES                                                                            \
    (ONE(REMOTE_KEY) | ONE(REMOTE_DOMAIN) | ONE(REMOTE_RANGE) | ONE(REMOTE_RIGHTS))

// clang-format off
#define IS(field, value) {true, field, value}
#define NO_MESSAGE                                                                      \
    IS(RECEIVE_STATUS, ABSENT), IS(RECEIVE_OPCODE, ABSENT), IS(RECEIVE_LENGTH, ABSENT), \
    IS(RECEIVE_FLAGS, ABSENT), IS(RECEIVE_IMMEDIATE, ABSENT)
#define NOTHING_MOVES IS(REQUESTER_MEMORY, ABSENT), IS(RESPONDER_MEMORY, ABSENT)
#define BOTH_FAIL                                                                       \
    IS(SEND_OPCODE, ABSENT), IS(NEXT_STATUS, IBV_WC_WR_FLUSH_ERR),                      \
    IS(RECEIVE_STATUS, IBV_WC_WR_FLUSH_ERR), IS(REQUESTER_STATE, IBV_QPS_ERR),          \
    IS(RESPONDER_STATE, IBV_QPS_ERR)

/* A ruling excuses a difference only in the fields that it lists, and only for those values. */
static const struct ruling {
    const char *rule;
    unsigned types, actions, mistakes;
    bool only_through_windows;
    struct {
        bool listed;
        enum field field;
        int64_t value;
    } ours[20];
} rulings[] = {
    {"ibv_poll_cq(3): an invalidated key is flagged with IBV_WC_WITH_INV; rxe sets another bit",
     ANY, ONE(SEND_INV), ONE(NONE), false,
     {IS(RECEIVE_FLAGS, IBV_WC_WITH_INV)}},
    {"IBA, completion statuses: a bad local segment is a local protection error; rxe says flushed",
     ANY, ANY, LOCAL_MISTAKES, false,
     {IS(SEND_STATUS, IBV_WC_LOC_PROT_ERR)}},
    {"IBA leaves open how much is sent before a bad local segment is found; we send nothing",
     ANY, ANY, LOCAL_MISTAKES, false,
     {NO_MESSAGE, NOTHING_MOVES}},
    {"IBA, memory windows: an access outside a window's range is a remote access error; "
     "rxe checks only the region's",
     ONE(IBV_QPT_RC), ANY, ONE(REMOTE_RANGE), true,
     {IS(SEND_STATUS, IBV_WC_REM_ACCESS_ERR), IS(RESPONDER_EVENT, IBV_EVENT_QP_ACCESS_ERR),
      IS(RESPONDER_EVENT, IBV_EVENT_QP_LAST_WQE_REACHED), BOTH_FAIL, NO_MESSAGE, NOTHING_MOVES}},
    {"IBA, completion statuses: a write with immediate that breaks a protection rule is a local "
     "access error to its receive; rxe says remote",
     ONE(IBV_QPT_RC), ONE(WRITE_IMM), REMOTE_MISTAKES, false,
     {IS(RECEIVE_STATUS, IBV_WC_LOC_ACCESS_ERR)}},
    {"IBA, responder errors: a misaligned atomic is an invalid request; rxe refuses to post it",
     ONE(IBV_QPT_RC), ANY, ONE(MISALIGNED), false,
     {IS(RESULT, 0), IS(SEND_STATUS, IBV_WC_REM_INV_REQ_ERR),
      IS(RESPONDER_EVENT, IBV_EVENT_QP_REQ_ERR), BOTH_FAIL}},
    {"IBA, completion statuses: a receive's bad key is a local protection error",
     ANY, ANY, ONE(RECEIVE_KEY), false,
     {IS(RECEIVE_STATUS, IBV_WC_LOC_PROT_ERR)}},
    {"IBA, responder errors: a send longer than its receive is a local length error there, "
     "and an invalid request to its sender",
     ONE(IBV_QPT_RC) | ONE(IBV_QPT_UC), ANY, ONE(SHORT_RECEIVE), false,
     {IS(RECEIVE_STATUS, IBV_WC_LOC_LEN_ERR), IS(SEND_STATUS, IBV_WC_REM_INV_REQ_ERR)}},
    {"IBA, queue pair states: a failed send on UC or UD leads to SQE; rxe goes to the error state",
     ONE(IBV_QPT_UC) | ONE(IBV_QPT_UD), ANY, LOCAL_MISTAKES, false,
     {IS(REQUESTER_STATE, IBV_QPS_SQE)}},
    {"IBA, posting: an operation that the transport lacks is an immediate error; rxe flushes it",
     ANY, ANY, ONE(WRONG_TRANSPORT), false,
     {IS(RESULT, EINVAL), IS(SEND_STATUS, ABSENT), IS(NEXT_STATUS, ABSENT),
      IS(REQUESTER_STATE, IBV_QPS_RTS)}},
};
// clang-format on

static bool covers(const struct ruling *ruling, const struct step *step)
{
    return ruling->types & ONE(step->type) && ruling->actions & ONE(step->action) &&
           ruling->mistakes & ONE(step->mistake) &&
           (step->through_window || !ruling->only_through_windows);
}

const char *find_ruling(const struct step *step, enum field field, int64_t ours)
{
    for (size_t i = 0; i < sizeof(rulings) / sizeof(rulings[0]); i++) {
        const struct ruling *ruling = &rulings[i];

        for (size_t j = 0; covers(ruling, step) && ruling->ours[j].listed; j++) {
            if (ruling->ours[j].field == field && ruling->ours[j].value == ours)
                return ruling->rule;
        }
    }
    return NULL;
}
