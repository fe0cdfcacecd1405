/* The members of each kind of object in resource.list. */
#include "admin/objects.h"

#include <inttypes.h>

static void write_number(FILE *out, const char *name, uint64_t value)
{
    char digits[20];
    size_t at = sizeof(digits);

    /* fprintf() would be most of the cost of a long list. */
    do
        digits[--at] = (char)('0' + value % 10);
    while (value /= 10);
    fputs_unlocked(",\"", out);
    fputs_unlocked(name, out);
    fputs_unlocked("\":", out);
    fwrite_unlocked(digits + at, 1, sizeof(digits) - at, out);
}

/* `word` needs no escaping. */
static void write_word(FILE *out, const char *name, const char *word)
{
    fprintf(out, ",\"%s\":\"%s\"", name, word);
}

static void write_hex(FILE *out, const char *name, uint64_t value)
{
    fprintf(out, ",\"%s\":\"0x%" PRIx64 "\"", name, value);
}

static void write_connection(FILE *out, const struct ibv_qp_attr *attributes, bool secrets)
{
    const struct in6_addr peer = net_address_from_bytes(AF_INET6, attributes->ah_attr.grh.dgid.raw);

    write_word(out, "peer", net_address_format(&peer).text);
    write_number(out, "peer_qp", attributes->dest_qp_num);
    write_number(out, "path_mtu", 128U << attributes->path_mtu);
    if (secrets) {
        write_number(out, "rq_psn", attributes->rq_psn);
        write_number(out, "sq_psn", attributes->sq_psn);
    }
}

static void write_qp(FILE *out, const struct qp *qp, bool secrets)
{
    write_number(out, "qp", qp->number);
    write_word(out, "type", qp_type_name(qp->type));
    write_word(out, "state", qp_state_name(qp->attributes.qp_state));
    if (qp->pd) {
        write_number(out, "pd", qp->pd->object.handle);
        write_number(out, "send_cq", qp->send_cq->object.handle);
        write_number(out, "recv_cq", qp->recv_cq->object.handle);
    }
    if (qp->xrcd)
        write_number(out, "xrc_domain", qp->xrcd->domain->number);
    for (uint32_t i = 0; i < qp->group_count; i++)
        fprintf(out, "%s\"%s\"%s", i ? "," : ",\"groups\":[",
                net_address_format(&qp->groups[i]).text, i + 1 == qp->group_count ? "]" : "");
    if (qp->srq)
        write_number(out, "srq", qp->srq->object.handle);
    write_number(out, "send_depth", qp->attributes.cap.max_send_wr);
    write_number(out, "recv_depth", qp->attributes.cap.max_recv_wr);
    if (qp->attributes.dest_qp_num)
        write_connection(out, &qp->attributes, secrets);
}

static void write_mr(FILE *out, const struct mr *mr, bool secrets)
{
    static const char *const access_names[] = {
        "local_write", "remote_write", "remote_read",        "remote_atomic",   "mw_bind",
        "zero_based",  "on_demand",    [8] = "flush_global", "flush_persistent"};
    const char *comma = "";

    write_number(out, "mr", mr->object.handle);
    write_number(out, "pd", mr->pd->object.handle);
    write_number(out, "length",
                 MIN(mr->length, (uint64_t)INT64_MAX)); /* JSON readers have no more */
    write_number(out, "page_size", mr->memory ? mr->memory->page_size : 0);
    write_number(out, "pages", mr->memory ? mr->memory->page_count : 0);
    fputs(",\"access\":[", out);
    for (size_t bit = 0; bit < ARRAY_SIZE(access_names); bit++) {
        if (access_names[bit] && (mr->access >> bit & 1)) {
            fprintf(out, "%s\"%s\"", comma, access_names[bit]);
            comma = ",";
        }
    }
    fputc(']', out);
    if (secrets) {
        write_hex(out, "address", mr->address);
        write_hex(out, "iova", mr->iova);
        write_hex(out, "lkey", mr->lkey);
        write_hex(out, "rkey", mr->rkey);
    }
}

static void write_mw(FILE *out, const struct mw *mw, bool secrets)
{
    write_number(out, "mw", mw->object.handle);
    write_number(out, "pd", mw->pd->object.handle);
    write_number(out, "window_type", mw->type);
    if (secrets)
        write_hex(out, "rkey", mw->rkey);
}

static void write_cq(FILE *out, const struct cq *cq)
{
    write_number(out, "cq", cq->object.handle);
    write_number(out, "depth", cq->cqe);
    if (cq->moderation_us) {
        write_number(out, "moderation_count", cq->moderation_count);
        write_number(out, "moderation_us", cq->moderation_us);
    }
    if (cq->channel)
        write_number(out, "channel", cq->channel->object.handle);
}

static void write_srq(FILE *out, const struct srq *srq)
{
    write_number(out, "srq", srq->object.handle);
    write_number(out, "pd", srq->pd->object.handle);
    write_number(out, "depth", srq->max_wr);
    write_number(out, "limit", srq->limit);
}

void object_write_members(FILE *out, const struct object *object, bool secrets)
{
    switch (object->kind) {
    case OBJECT_QP:
        write_qp(out, container_of(object, const struct qp, object), secrets);
        return;
    case OBJECT_MR:
        write_mr(out, container_of(object, const struct mr, object), secrets);
        break;
    case OBJECT_MW:
        write_mw(out, container_of(object, const struct mw, object), secrets);
        return;
    case OBJECT_CQ:
        write_cq(out, container_of(object, const struct cq, object));
        break;
    case OBJECT_SRQ:
        write_srq(out, container_of(object, const struct srq, object));
        break;
    default:
        write_number(out, object_kind_name(object->kind), object->handle);
    }
    write_number(out, "users", object->users);
}
