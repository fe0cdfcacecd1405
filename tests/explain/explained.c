/* Asks rnicctl for a queue pair's explanation. */
#include "explained.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *by_mode(const char *recorded, const char *over_wire, const char *native)
{
    const char *mode = getenv("RNIC_TEST_MODE");

    if (!extended)
        return native;
    return mode && strstr(mode, "packets") ? over_wire : recorded;
}

void expect_explained_number(uint32_t qpn, const char *status, const char *part)
{
    const char *told_status = "", *message;
    char command[64];
    int pid;

    snprintf(command, sizeof(command), "rnicctl -j call explain.list '{\"qp\":%u}'", qpn);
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
/* On MANA a thread of the provider tells the daemon of a failure, and a query waits for that. */
void expect_explained(struct ibv_qp *qp, const char *status, const char *part)
{
    state_of(qp);
    expect_explained_number(qp->qp_num, status, part);
}
