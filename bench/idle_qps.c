/*
 * Holds connected queue pairs, which do nothing, while another program runs.
 *
 *   idle-qps COUNT PROGRAM [ARGUMENT...]
 */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

enum {
    DEPTH = 16
};

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: idle-qps COUNT PROGRAM [ARGUMENT...]");
    struct device device = open_first_device();
    struct ibv_cq *cq = made(ibv_create_cq(device.context, DEPTH, NULL, NULL, 0), "a CQ");
    pid_t pid;
    int status;

    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        struct ibv_qp *qp = make_qp(&device, cq, IBV_QPT_RC, DEPTH);

        connect_qp(&device, qp, qp->qp_num);
    }
    if (posix_spawnp(&pid, argv[2], NULL, NULL, argv + 2, environ) || waitpid(pid, &status, 0) < 0)
        errx(1, "cannot run %s", argv[2]);
    ibv_close_device(device.context);
    return status != 0;
}
