/* The asynchronous events that the software adapter adds, on the adapter's fatal-event EQ. */
#pragma once

/* dw0 is the event, and dw1 the QPN, CQ id or SRQ id. Extended QPs raise these, not MANA's 176. */
enum {
    EXT_EQE_EVENT = 0xe0
};

/* Below 0x100, the numbers that verbs use. */
enum ext_event {
    EXT_EVENT_CQ_OVERRUN = 0,
    EXT_EVENT_QP_FATAL = 1,
    EXT_EVENT_QP_INVALID_REQUEST = 2,
    EXT_EVENT_QP_ACCESS_ERROR = 3,
    EXT_EVENT_ESTABLISHED = 4, /* the first message for a connected QP in RTR */
    EXT_EVENT_SQ_DRAINED = 5,
    EXT_EVENT_SRQ_LIMIT = 15,
    EXT_EVENT_LAST_WQE = 16,
    EXT_EVENT_FAULTS = 0x100, /* the fault log has stopped being empty */
};
