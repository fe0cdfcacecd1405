/* Sums a run up. */
#include "outcome/outcome.h"

#include "invocation/rpc.h"
#include "outcome/failures.h"
#include "outcome/traffic.h"
#include "output/output.h"

bool outcome_needs_traffic(const struct invocation *invocation)
{
    return argument_flag(invocation, "summary") || argument_flag(invocation, "expect_traffic");
}

static void print_unreached(const json_t *run)
{
    const json_t *program;
    size_t i;

    json_array_foreach (json_object_get(run, "unreached"), i, program)
        remark("%s cannot see rnic's devices: %s", field_text(program, "program"),
               field_text(program, "reason"));
}

static int refuse_silence(bool used)
{
    return fail(EXIT_FAILED, "nothing went by RDMA: %s",
                used ? "a device was opened, but the data took another way; --force-rdma keeps "
                       "MPI, UCX and libfabric off shared memory and TCP"
                     : "no program opened a device");
}

int outcome_report(const struct invocation *invocation, const json_t *earlier, bool failed)
{
    json_t *traffic = NULL, *run = NULL;
    int status = outcome_needs_traffic(invocation) ? traffic_read(earlier, &traffic) : EXIT_DONE;

    if (failed) /* first, while the faults that may have caused it are still set */
        failures_print_run();
    rpc_try("run.end", NULL, &run);
    bool used = json_is_true(json_object_get(run, "used"));
    bool flowed = used && traffic_flowed(traffic);
    bool is_silent = !status && !flowed && argument_flag(invocation, "expect_traffic");

    if (is_silent && !failed)
        failures_print_run();
    /* A job starts many programs that have no use for RDMA. */
    if (failed || is_silent || !used)
        print_unreached(run);
    if (!status && argument_flag(invocation, "summary") && used)
        traffic_print(traffic);
    else if (!status && argument_flag(invocation, "summary") && !is_silent)
        remark("no program opened a device");
    if (flowed && json_is_true(json_object_get(run, "shared")))
        remark("other programs used the daemon meanwhile, and their traffic is counted too; --job "
               "keeps a run apart");
    json_decref(traffic);
    json_decref(run);
    return is_silent ? refuse_silence(used) : status;
}
