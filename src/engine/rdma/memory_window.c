/* Binds and invalidates memory windows, which only extended QPs can ask for. */
#include "engine/rdma/keys.h"
#include "engine/rdma/queue_pair.h"

enum {
    REMOTE_CHANGE = MANA_ACCESS_REMOTE_WRITE | MANA_ACCESS_REMOTE_ATOMIC,
    WINDOW_ACCESS = MANA_ACCESS_REMOTE_READ | REMOTE_CHANGE,
};

void window_unbind(struct engine_key *window)
{
    if (window->mr)
        window->mr->bound_windows--;
    list_remove(&window->qp_link);
    window->mr = NULL;
    window->qp = NULL;
}

/* The low 8 bits are not compared: after a failed bind the program's are ahead of ours. */
static bool may_bind_window(const struct engine_qp *qp, const struct ext_send_wqe *wqe,
                            const struct engine_key *window, struct ext_fault *fault)
{
    bool type_2 = wqe->bind.flags & EXT_BIND_TYPE_2;

    if (!window)
        return fault_because(fault, EXT_FAULT_KEY_UNKNOWN, 0, 0);
    if (window->spec.pd != qp->pd)
        return fault_because(fault, EXT_FAULT_KEY_DOMAIN, window->spec.pd, qp->pd);
    if (window->spec.kind != (type_2 ? MANA_MR_WINDOW_2 : MANA_MR_WINDOW_1) ||
        (type_2 ? !wqe->bind.length : wqe->bind.flags & EXT_BIND_ZERO_BASED))
        return fault_because(fault, EXT_FAULT_KEY_KIND, 0, 0);
    if (type_2 && window->mr)
        return fault_because(fault, EXT_FAULT_WINDOW_BOUND, 0, 0);
    return true;
}

static bool may_bind_to(const struct engine_qp *qp, const struct work_request *request,
                        const struct engine_key *mr, struct ext_fault *fault)
{
    const struct ext_send_wqe *wqe = &request->wqe.extended;
    uint32_t needed =
        MANA_ACCESS_BIND | (wqe->bind.flags & REMOTE_CHANGE ? MANA_ACCESS_LOCAL_WRITE : 0);

    if (!mr || mr->spec.value != wqe->length)
        return fault_because(fault, EXT_FAULT_KEY_UNKNOWN, 0, 0);
    if (mr->spec.pd != qp->pd)
        return fault_because(fault, EXT_FAULT_KEY_DOMAIN, mr->spec.pd, qp->pd);
    if (mr->spec.kind != MANA_MR_VIRTUAL)
        return fault_because(fault, EXT_FAULT_KEY_KIND, 0, 0);
    if ((mr->spec.access & needed) != needed)
        return fault_because(fault, EXT_FAULT_KEY_ACCESS, mr->spec.access, needed);
    if (!range_contains(mr->spec.address, mr->spec.length, request->message.address,
                        wqe->bind.length))
        return fault_because(fault, EXT_FAULT_KEY_RANGE, mr->spec.address, mr->spec.length);
    return true;
}

bool window_bind(struct engine_qp *qp, struct work_request *request)
{
    const struct ext_send_wqe *wqe = &request->wqe.extended;
    uint64_t address = request->message.address;
    struct engine_key *window = key_find(qp->engine->host, wqe->key);
    struct engine_key *mr = key_find(qp->engine->host, wqe->length);
    struct ext_fault *fault = &request->fault;

    *fault = (struct ext_fault){.key = wqe->key, .address = address, .length = wqe->bind.length};
    if (!may_bind_window(qp, wqe, window, fault))
        return false;
    fault->key = wqe->length;
    fault->flags = EXT_FAULT_LOCAL_KEY;
    if (wqe->bind.length && !may_bind_to(qp, request, mr, fault))
        return false;

    window_unbind(window);
    window->spec.value =
        (window->spec.value & ~(uint32_t)EXT_KEY_VARIANT) | (wqe->bind.new_key & EXT_KEY_VARIANT);
    if (!wqe->bind.length)
        return true;
    mr->bound_windows++;
    window->mr = mr;
    window->spec.memory = mr->spec.memory;
    window->offset = address - mr->spec.address;
    window->spec.address = wqe->bind.flags & EXT_BIND_ZERO_BASED ? 0 : address;
    window->spec.length = wqe->bind.length;
    window->spec.access = wqe->bind.flags & WINDOW_ACCESS;
    if (window->spec.kind == MANA_MR_WINDOW_2) {
        window->qp = qp;
        list_append(&qp->windows, &window->qp_link);
    }
    return true;
}

bool window_may_invalidate(const struct engine_qp *qp, uint32_t value, bool remote,
                           struct ext_fault *fault)
{
    const struct engine_key *window = key_find(qp->engine->host, value);

    *fault = (struct ext_fault){.key = value};
    if (!window || window->spec.value != value)
        return fault_because(fault, EXT_FAULT_KEY_UNKNOWN, 0, 0);
    if (window->spec.pd != qp->pd)
        return fault_because(fault, EXT_FAULT_KEY_DOMAIN, window->spec.pd, qp->pd);
    if (window->spec.kind != MANA_MR_WINDOW_2)
        return fault_because(fault, EXT_FAULT_KEY_KIND, 0, 0);
    if (remote && window->qp && window->qp != qp)
        return fault_because(fault, EXT_FAULT_KEY_QP, window->qp->qpn, 0);
    return true;
}
