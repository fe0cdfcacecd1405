/* Makes raw queues as DPDK does, and posts to them and polls them by MANA's own formats. */
#include "ethernet.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <netinet/ether.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/vfio/space.h"
#include "mana/direct.h"
#include "mana/ethernet.h"
#include "mana/ethernet_commands.h"
#include "mana/registers.h"

enum {
    DEPTH = 128,
    /* No public driver relies on such a frame's coming back, so it may not. */
    RETURN_MS = 2000,
};

struct raw_port {
    struct ibv_context *context;
    struct ibv_pd *pd, *port;
    struct ibv_mr *mr;
    struct ibv_comp_channel *channel;
    struct ibv_cq *send_cq, *receive_cq;
    struct ibv_qp *sender, *receiver;
    struct ibv_wq *wq;
    struct ibv_rwq_ind_table *table;
    struct mana_direct_qp sq;
    struct mana_direct_wq rq;
    struct mana_direct_cq send_entries, receive_entries;
    struct {
        uint8_t sent[ETH_ZLEN];
        uint8_t received[ETH_FRAME_LEN];
    } frames;
};

struct short_wqe {
    struct mana_wqe_header header;
    uint32_t oob[2];
    struct mana_sge sge;
};

static struct ibv_device *find_device(const struct loop *loop, struct ibv_device **list)
{
    char name[IBV_SYSFS_NAME_MAX];

    snprintf(name, sizeof(name), "%s_eth", loop->device);
    while (list && *list && strcmp(ibv_get_device_name(*list), name) != 0)
        list++;
    return list ? *list : NULL;
}

bool has_ethernet(const struct loop *loop)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    bool found = find_device(loop, list) != NULL;

    ibv_free_device_list(list);
    return found;
}

static bool read_line(const char *folder, const char *name, char line[32])
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    bool got = file && fgets(line, 32, file);

    if (file)
        fclose(file);
    return got;
}

static bool read_mac(const struct ibv_device *device, struct ether_addr *mac)
{
    char pattern[PATH_MAX], line[32];
    glob_t ports = {0};
    bool found = false;

    snprintf(pattern, sizeof(pattern), "%s/device/net/*", device->ibdev_path);
    glob(pattern, 0, NULL, &ports);
    for (size_t i = 0; i < ports.gl_pathc && !found; i++)
        found = read_line(ports.gl_pathv[i], "dev_port", line) && !strcmp(line, "0\n") &&
                read_line(ports.gl_pathv[i], "address", line) && ether_aton_r(line, mac);
    globfree(&ports);
    return found;
}

/* An ARP reply about the address 0.0.0.0: the host lets ARP through, and nobody acts on this one.
 */
static void write_frame(uint8_t *frame, const struct ether_addr *mac)
{
    struct ether_header header = {.ether_type = htobe16(ETHERTYPE_ARP)};
    struct ether_arp arp = {.ea_hdr = {htobe16(ARPHRD_ETHER), htobe16(ETHERTYPE_IP), ETH_ALEN,
                                       sizeof(arp.arp_spa), htobe16(ARPOP_REPLY)}};

    memcpy(header.ether_dhost, mac, ETH_ALEN);
    memcpy(header.ether_shost, mac, ETH_ALEN);
    memcpy(arp.arp_sha, mac, ETH_ALEN);
    memcpy(frame, &header, sizeof(header));
    memcpy(frame + sizeof(header), &arp, sizeof(arp));
}

/* This and the next return NULL, or the call that failed. */
static const char *open_port(struct raw_port *raw, struct ibv_device *device)
{
    if (!(raw->context = ibv_open_device(device)))
        return "ibv_open_device";
    if (!(raw->pd = ibv_alloc_pd(raw->context)))
        return "ibv_alloc_pd";
    struct ibv_parent_domain_init_attr first_port = {
        raw->pd, .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT, .pd_context = (void *)1};

    if (!(raw->port = ibv_alloc_parent_domain(raw->context, &first_port)))
        return "ibv_alloc_parent_domain";
    if (!(raw->mr = ibv_reg_mr(raw->pd, &raw->frames, sizeof(raw->frames), IBV_ACCESS_LOCAL_WRITE)))
        return "ibv_reg_mr";
    if (!(raw->channel = ibv_create_comp_channel(raw->context)))
        return "ibv_create_comp_channel";
    if (!(raw->send_cq = ibv_create_cq(raw->context, DEPTH, NULL, raw->channel, 0)) ||
        !(raw->receive_cq = ibv_create_cq(raw->context, DEPTH, NULL, raw->channel, 0)))
        return "ibv_create_cq";
    return NULL;
}

static const char *create_raw_queues(struct raw_port *raw)
{
    static uint8_t key[MANA_RSS_KEY_SIZE];
    struct ibv_qp_init_attr sender = {.send_cq = raw->send_cq,
                                      .recv_cq = raw->send_cq,
                                      .cap = {.max_send_wr = DEPTH, .max_send_sge = 1},
                                      .qp_type = IBV_QPT_RAW_PACKET};
    struct ibv_wq_init_attr wq = {.wq_type = IBV_WQT_RQ,
                                  .max_wr = DEPTH,
                                  .max_sge = 1,
                                  .pd = raw->port,
                                  .cq = raw->receive_cq};
    struct ibv_rwq_ind_table_init_attr table = {.ind_tbl = &raw->wq};

    if (!(raw->sender = ibv_create_qp(raw->port, &sender)))
        return "ibv_create_qp";
    if (!(raw->wq = ibv_create_wq(raw->context, &wq)))
        return "ibv_create_wq";
    if (!(raw->table = ibv_create_rwq_ind_table(raw->context, &table)))
        return "ibv_create_rwq_ind_table";
    struct ibv_qp_init_attr_ex receiver = {
        .qp_type = IBV_QPT_RAW_PACKET,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
        .pd = raw->port,
        .rwq_ind_tbl = raw->table,
        .rx_hash_conf = {IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(key), key,
                         IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4},
    };

    if (!(raw->receiver = ibv_create_qp_ex(raw->context, &receiver)))
        return "ibv_create_qp_ex";
    mana_direct_describe_fn *describe = dlsym(RTLD_DEFAULT, "manadv_init_obj");
    struct mana_direct_objects sends = {raw->sender, &raw->sq, raw->send_cq,
                                        .cq_out = &raw->send_entries};
    struct mana_direct_objects receives = {
        .cq = raw->receive_cq, &raw->receive_entries, raw->wq, &raw->rq};

    errno = describe ? describe(&sends, MANA_DIRECT_QP | MANA_DIRECT_CQ) : ENOSYS;
    if (!errno)
        errno = describe(&receives, MANA_DIRECT_CQ | MANA_DIRECT_WQ);
    return errno ? "manadv_init_obj" : NULL;
}

static void ring(const struct raw_port *raw, enum mana_doorbell doorbell, uint64_t value)
{
    vfio_barrier_to_device();
    *(volatile uint64_t *)((char *)raw->sq.doorbell_page + doorbell) = value;
}

static void arm(const struct raw_port *raw, const struct mana_direct_cq *cq)
{
    ring(raw, MANA_DOORBELL_CQ, mana_doorbell_consumer(cq->id, cq->entries, cq->entries, true));
}

static void post_both(struct raw_port *raw)
{
    struct short_wqe wqe = {
        .header.flags = MANA_PUT(MANA_WQE_SGE_COUNT, 1) | MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_8),
        .sge = {(uintptr_t)raw->frames.received, raw->mr->lkey, sizeof(raw->frames.received)},
    };

    arm(raw, &raw->send_entries);
    arm(raw, &raw->receive_entries);
    memcpy(raw->rq.ring, &wqe, sizeof(wqe));
    ring(raw, MANA_DOORBELL_RQ, mana_doorbell_wq(raw->rq.id, sizeof(wqe)));
    wqe.oob[0] = MANA_PUT(MANA_TX_CQ, raw->send_entries.id);
    wqe.oob[1] =
        (raw->sq.id & MANA_TX_SQ_HIGH) | MANA_PUT(MANA_TX_VPORT_OFFSET, raw->sq.vport_offset);
    wqe.sge =
        (struct mana_sge){(uintptr_t)raw->frames.sent, raw->mr->lkey, sizeof(raw->frames.sent)};
    memcpy(raw->sq.ring, &wqe, sizeof(wqe));
    ring(raw, MANA_DOORBELL_SQ, mana_doorbell_wq(raw->sq.id, sizeof(wqe)));
}

/* Returns the type of a CQ's first entry, or 0 if it has none. */
static uint32_t first_entry(const struct mana_direct_cq *cq)
{
    const struct mana_cqe *cqe = cq->ring;

    return __atomic_load_n(&cqe->info, __ATOMIC_ACQUIRE) & MANA_ENTRY_OWNER
               ? MANA_GET(MANA_ETHERNET_CQE_TYPE, cqe->data[0])
               : 0;
}

/* Waits for each CQ's event. Returns whether the send CQ has had its own. */
static bool await_events(struct raw_port *raw)
{
    struct pollfd channel = {raw->channel->fd, .events = POLLIN};
    bool sent = false, received = false;
    struct ibv_cq *cq;
    void *unused;

    fcntl(channel.fd, F_SETFL, O_NONBLOCK);
    while (!(sent && received) && poll(&channel, 1, sent ? RETURN_MS : WAIT_MS) == 1) {
        if (ibv_get_cq_event(raw->channel, &cq, &unused) == 0) {
            ibv_ack_cq_events(cq, 1);
            *(cq == raw->send_cq ? &sent : &received) = true;
        } else if (errno != EAGAIN) {
            break;
        }
    }
    return sent;
}

static bool exchange(struct loop *loop, struct raw_port *raw)
{
    post_both(raw);
    bool interrupted = await_events(raw);
    uint32_t sent = first_entry(&raw->send_entries);

    if (!sent || !interrupted)
        return conclude(loop, false, "the frame's %s did not come in %d ms",
                        sent ? "interrupt" : "completion", WAIT_MS);
    if (sent != MANA_TX_OKAY)
        return conclude(loop, false, "the adapter dropped the frame, with completion type %u",
                        sent);
    bool received = first_entry(&raw->receive_entries);
    bool is_ours =
        received && !memcmp(raw->frames.received, raw->frames.sent, sizeof(raw->frames.sent));

    loop->skipped = !is_ours; /* hardware is not known to send a frame back to its port */
    return conclude(loop, true, "raw queues sent a frame, and received %s",
                    is_ours    ? "every byte of it"
                    : received ? "another"
                               : "none");
}

bool try_ethernet(struct loop *loop)
{
    static struct raw_port raw;
    struct ibv_device **list = ibv_get_device_list(NULL);
    struct ibv_device *device = find_device(loop, list);
    struct ether_addr mac;
    bool passed;

    if (!device || !read_mac(device, &mac)) {
        ibv_free_device_list(list);
        return conclude(loop, false, "%s_eth, or the address of its first port, cannot be found",
                        loop->device);
    }
    write_frame(raw.frames.sent, &mac);
    const char *failed = open_port(&raw, device);

    if (!failed && !(failed = create_raw_queues(&raw)))
        passed = exchange(loop, &raw);
    else if ((loop->skipped = errno == EBUSY))
        passed = conclude(loop, true, "another program has the first port");
    else
        passed = refused(loop, failed, errno);
    /* That destroys all that is left. */
    if (raw.context)
        ibv_close_device(raw.context);
    ibv_free_device_list(list);
    return passed;
}
