/*
 * Holds connected queue pairs, which do nothing, while another program runs.
 *
 *   idle-qps COUNT PROGRAM [ARGUMENT...]
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "connect.h"

static void connect_to_itself(struct ibv_qp *qp, const union ibv_gid *gid)
{
    struct ibv_qp_attr attributes = {
        .port_num = 1,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = qp->qp_num,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.dgid = *gid, .hop_limit = 1}},
        .timeout = 14,
    };

    raise_to_rts(qp, &attributes);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: idle-qps COUNT PROGRAM [ARGUMENT...]");
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
    struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
    struct ibv_cq *cq = pd ? ibv_create_cq(context, 16, NULL, NULL, 0) : NULL;
    union ibv_gid gid;
    pid_t pid;
    int status;

    if (!cq || ibv_query_gid(context, 1, 0, &gid))
        err(1, "opening the first device");
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        struct ibv_qp *qp = ibv_create_qp(pd, &(struct ibv_qp_init_attr){
                                                  .send_cq = cq,
                                                  .recv_cq = cq,
                                                  .cap = {16, 16, 1, 1, 0},
                                                  .qp_type = IBV_QPT_RC,
                                              });

        if (!qp)
            err(1, "ibv_create_qp");
        connect_to_itself(qp, &gid);
    }
    if (posix_spawnp(&pid, argv[2], NULL, NULL, argv + 2, environ) || waitpid(pid, &status, 0) < 0)
        errx(1, "cannot run %s", argv[2]);
    ibv_close_device(context);
    ibv_free_device_list(devices);
    return status != 0;
}
