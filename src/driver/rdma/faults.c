/* Reads the adapter's fault records, and keeps an explanation of each for its owner. */
#include "rdma/faults.h"

#include "base/log.h"
#include "explain/journal.h"
#include "explain/sentences.h"
#include "extension/commands.h"
#include "gdma/command.h"
#include "mana/cqe.h"
#include "rdma/private.h"
#include "rdma/usage.h"
#include "run/injection.h"
#include "service/monitor.h"
#include "service/service.h"

bool context_explain(struct context *context, const struct device *device, const char *kind,
                     uint32_t qp, const char *status, const char *message)
{
    struct explanation explanation = {kind, device->name, &context->owner, qp, status, message};

    if (!usage_admit_explanation(context->usage))
        return false;
    explain_record(&explanation);
    return true;
}

static void count_failure(struct qp *qp)
{
    qp->object.context->device->counters.qp_errors += !qp->failure_counted;
    qp->failure_counted = true;
}

static void report(struct qp *qp, const char *status, const struct sentence *sentence)
{
    struct context *context = qp->object.context;

    if (!context_explain(context, context->device, "completion", qp->number, status,
                         sentence->text))
        return;
    log_info("%s: %s (pid %d): %s", context->device->name, context->owner.command,
             context->owner.pid, sentence->text);
    monitor_publish("qp", context->device->name,
                    json_pack("{sI si sI ss*}", "qp", (json_int_t)qp->number, "pid",
                              context->owner.pid, "uid", (json_int_t)context->owner.uid, "status",
                              status),
                    "%s", sentence->text);
}

static struct qp *find_qp(struct device *device, uint32_t number)
{
    struct qp *dying = map_get(&device->rdma->dying_qps, number);

    return dying ? dying : map_get(&device->qps, number);
}

static void take_fault(struct device *device, const struct ext_fault *fault)
{
    struct qp *qp = find_qp(device, fault->qpn);
    struct qp *peer = find_qp(device, fault->peer_qpn);
    struct sentence sentence;

    if (!qp)
        return;
    /* What a key allows, and where it ends, is its owner's to know. */
    uid_t uid = qp->object.context->owner.uid;
    bool owns_keys = peer && peer->type != IBV_QPT_XRC_RECV; /* those are its SRQs' */
    bool may_see_peer =
        owns_keys ? peer->object.context->owner.uid == uid : service_belongs_to(uid);

    explain_fault(fault, may_see_peer, &sentence);
    if (fault->reason == EXT_FAULT_PEER_SILENT)
        injection_explain_silence(device, fault->peer_gid, &sentence);
    report(qp, explain_fault_status(fault), &sentence);
    if (!explain_fault_status(fault))
        return;
    count_failure(qp);
    if (qp->type != IBV_QPT_UC && qp->type != IBV_QPT_UD && qp->attributes.qp_state >= IBV_QPS_RTR)
        qp->attributes.qp_state = IBV_QPS_ERR;
}

static void read_faults(struct device *device)
{
    struct mana_request request = {0};
    struct ext_faults_response response;
    struct refusal why;

    if (GDMA_CALL(&device->gdma, EXT_READ_FAULTS, &request, &response, &why)) {
        log_debug("%s: %s", device->name, why.text);
        return;
    }
    if (response.lost)
        log_warning("%s: %u failures came too fast to be explained", device->name, response.lost);
    for (uint32_t i = 0; i < MIN(response.count, EXT_READ_FAULTS_MAX); i++)
        take_fault(device, &response.faults[i]);
    device->rdma->faults_pending |= response.count >= EXT_READ_FAULTS_MAX;
}

static void read_pending(struct device *device)
{
    struct rdma_device *rdma = device->rdma;

    task_lock(&rdma->fault_lock);
    while (rdma->faults_pending) {
        rdma->faults_pending = false;
        read_faults(device);
    }
    task_unlock(&rdma->fault_lock);
}

void faults_collect(struct device *device)
{
    if (device_hold(device, NULL))
        return;
    /* The event that announces a record may be on its EQ with the interrupt still to come. */
    gdma_eq_drain(&device->events);
    read_pending(device);
    device_drop(device);
}

void faults_collect_all(void)
{
    /* A device is held while its records are read, so it is still on the list afterwards. */
    for (struct device *device = device_next(NULL); device; device = device_next(device))
        faults_collect(device);
}

static void collect_and_drop(void *device)
{
    read_pending(device);
    device_drop(device);
}

void faults_collect_soon(struct device *device)
{
    device->rdma->faults_pending = true;
    if (!device_hold(device, NULL) && task_start(collect_and_drop, device))
        device_drop(device);
}

void faults_note_completion(struct qp *qp, uint32_t vendor_code, int opcode)
{
    struct sentence sentence;

    explain_vendor_code(qp->number, &qp->attributes, vendor_code, opcode, &sentence);
    if (vendor_code == MANA_ERROR_RETRIES_EXCEEDED)
        injection_explain_silence(qp->object.context->device, &qp->attributes.ah_attr.grh.dgid,
                                  &sentence);
    report(qp, explain_vendor_status(vendor_code), &sentence);
    count_failure(qp);
}

void faults_note_fatal_event(struct qp *qp)
{
    struct sentence sentence;

    explain_fatal_event(qp->number, &qp->attributes, &sentence);
    report(qp, NULL, &sentence);
    count_failure(qp);
    qp->attributes.qp_state = IBV_QPS_ERR;
}
