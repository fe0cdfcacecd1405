/* Names states and types as the verbs manuals do. */
#include "explain/names.h"

const char *const qp_state_names[QP_STATE_COUNT] = {"RESET", "INIT", "RTR", "RTS",
                                                    "SQD",   "SQE",  "ERR"};

const char *qp_state_name(enum ibv_qp_state state)
{
    return (unsigned int)state < QP_STATE_COUNT ? qp_state_names[state] : "unknown";
}

const char *qp_type_name(enum ibv_qp_type type)
{
    /* The last is the queue pair that stands for an XRC SRQ. */
    static const char *const names[] = {
        [IBV_QPT_RC] = "RC", "UC", "UD", [IBV_QPT_XRC_SEND] = "XRC_SEND", "XRC_RECV", "XRC_SRQ"};

    return (size_t)type < sizeof(names) / sizeof(*names) && names[type] ? names[type] : "unknown";
}
