/* Usage: mistakes NAME. It makes that mistake, checks that it is refused, and exits with 1. */
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loopback.h"

#define REFUSED(failed, error) ((failed) && errno == (error) ? (void)0 : abort())

static struct loopback loop;

static struct ibv_qp *make_qp(enum ibv_qp_type type, uint32_t depth)
{
    struct ibv_qp_init_attr init = {
        .send_cq = loop.cq, .recv_cq = loop.cq, .cap = {depth, 1, 1, 1, 0}, .qp_type = type};

    return ibv_create_qp(loop.pd, &init);
}

static void wrong_type(void)
{
    REFUSED(!make_qp(IBV_QPT_DRIVER, 1), EOPNOTSUPP);
}

static void too_deep(void)
{
    REFUSED(!make_qp(IBV_QPT_RC, 1 << 30), EINVAL);
}

/* The header refuses a call for which the context has no function. */
static void missing_operation(void)
{
    REFUSED(!ibv_create_counters(loop.context, &(struct ibv_counters_init_attr){0}), EOPNOTSUPP);
}

static void missing_export(void)
{
    REFUSED(ibv_query_ece(loop.client, &(struct ibv_ece){0}), EOPNOTSUPP);
}

static void no_such_pkey(void)
{
    REFUSED(ibv_query_pkey(loop.context, 1, 9, &(__be16){0}), EINVAL);
}

static void early_post(void)
{
    struct ibv_send_wr *bad, request = {.opcode = IBV_WR_SEND};
    struct ibv_qp *qp = make_qp(IBV_QPT_RC, 1);

    for (int i = 0; i < 1000; i++)
        REFUSED(errno = ibv_post_send(qp, &request, &bad), EINVAL);
}

static void in_a_child(void)
{
    int status;

    if (fork() == 0) {
        REFUSED(!ibv_alloc_pd(loop.context), EPERM);
        _exit(0);
    }
    if (wait(&status) < 0 || status)
        abort();
}

static void bad_teardown(void)
{
    static char byte;

    wrong_type();
    for (int i = 0; i < 235; i++) {
        struct ibv_pd *pd = ibv_alloc_pd(loop.context);

        for (int region = 0; region <= i % 2; region++)
            check(pd && ibv_reg_mr(pd, &byte, 1, 0), "register");
        REFUSED(ibv_dealloc_pd(pd), EBUSY);
    }
}

static struct rdma_cm_id *make_id(void)
{
    struct rdma_cm_id *id = NULL;

    check(!rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP), "make an identifier");
    return id;
}

static struct sockaddr *address(uint32_t host)
{
    static struct sockaddr_in ipv4;

    ipv4 = (struct sockaddr_in){AF_INET, htons(7471), .sin_addr.s_addr = htonl(host)};
    return (struct sockaddr *)&ipv4;
}

static void port_in_use(void)
{
    check(!rdma_bind_addr(make_id(), address(INADDR_LOOPBACK)), "bind");
    REFUSED(rdma_bind_addr(make_id(), address(INADDR_LOOPBACK)), EADDRINUSE);
}

static void no_such_option(void)
{
    REFUSED(rdma_set_option(make_id(), RDMA_OPTION_ID, 99, &(int){0}, sizeof(int)), ENOSYS);
}

static void no_listener(void)
{
    struct rdma_cm_id *id = make_id();

    check(!rdma_resolve_addr(id, NULL, address(INADDR_LOOPBACK), 60000) &&
              !rdma_resolve_route(id, 60000),
          "resolve");
    REFUSED(rdma_connect(id, &(struct rdma_conn_param){.qp_num = loop.client->qp_num}),
            ECONNREFUSED);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*make)(void);
    } mistakes[] = {
#define MISTAKE(name) {#name, name}
        MISTAKE(wrong_type),     MISTAKE(too_deep),     MISTAKE(missing_operation),
        MISTAKE(missing_export), MISTAKE(no_such_pkey), MISTAKE(early_post),
        MISTAKE(in_a_child),     MISTAKE(bad_teardown), MISTAKE(port_in_use),
        MISTAKE(no_such_option), MISTAKE(no_listener),
    };

    loop = loopback_open(0);
    for (size_t i = 0; argc == 2 && i < sizeof(mistakes) / sizeof(*mistakes); i++) {
        if (strcmp(argv[1], mistakes[i].name) == 0) {
            mistakes[i].make();
            return 1;
        }
    }
    return 2;
}
