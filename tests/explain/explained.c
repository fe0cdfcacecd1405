/* Asks rnicctl for a queue pair's explanation. */
#include "explained.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *by_mode(const char *recorded, const char *over_wire, const char *native)
{
    if (!extended)
        return native;
    return far_socket() ? over_wire : recorded;
}

static void ask_daemon(const char *socket, uint32_t qpn, const char *status, const char *part)
{
    const char *told_status = "", *message;
    char command[256];
    int pid;

    snprintf(command, sizeof(command),
             "RNIC_SOCKET='%s' rnicctl -j call explain.list '{\"qp\":%u}'", socket, qpn);
    FILE *output = popen(command, "r"); // NOLINT(cert-env33-c): the command is the test's own

    ck_assert_ptr_nonnull(output);
    json_t *list = json_loadf(output, 0, NULL);

    assert_done(pclose(output));
    ck_assert_msg(!json_unpack(list, "[{si s?s ss}!]", "pid", &pid, "status", &told_status,
                               "message", &message),
                  "not one explanation: %s", json_dumps(list, 0));
    ck_assert_msg(strstr(message, part), "'%s' is not in: %s", part, message);
    ck_assert_str_eq(told_status, status);
    ck_assert_int_eq(pid, getpid());
    json_decref(list);
}

void expect_explained_number(uint32_t qpn, const char *status, const char *part)
{
    ask_daemon(getenv("RNIC_SOCKET"), qpn, status, part);
}

/* On MANA a thread of the provider tells the daemon of a failure, and a query waits for that. */
void expect_explained(struct ibv_qp *qp, const char *status, const char *part)
{
    bool is_far = far_socket() && qp->context == there.context;

    state_of(qp);
    ask_daemon(is_far ? far_socket() : getenv("RNIC_SOCKET"), qp->qp_num, status, part);
}
