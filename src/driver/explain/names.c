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
    static const char *const names[] = {"RC", "UC", "UD"};

    return type >= IBV_QPT_RC && type <= IBV_QPT_UD ? names[type - IBV_QPT_RC] : "unknown";
}
