/* `rnicctl selftest`: checks a device from its bus up to RDMA traffic, one step at a time. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "commands/commands.h"
#include "invocation/rpc.h"
#include "pci/inventory.h"
#include "selftest/verbs_program.h"

/* Calls a method about the device, and keeps its result as a fact. */
static int gather(struct report *report, const char *method, const char *fact, json_t **result)
{
    json_t *params = json_pack("{ss}", "device", report->device);
    int error = rpc_try(method, params, result);

    json_decref(params);
    *result = error ? NULL : report_fact(report, fact, *result);
    return error;
}

/* A method that is only for the daemon's administrators skips its step for anyone else. */
static bool report_refusal(struct report *report, const char *step, int error)
{
    return report_step(report, step,
                       status_for_error(error) == EXIT_NOT_PERMITTED ? STEP_SKIPPED : STEP_FAILED,
                       "%s", rpc_reason());
}

static void describe_system(struct report *report)
{
    struct utsname system = {0};
    struct rlimit locked = {0};

    uname(&system);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    json_t *facts = json_pack(
        "{ss ss ss si so}", "version", RNIC_VERSION, "kernel", system.release, "machine",
        system.machine, "page_size", getpagesize(), "locked_memory_limit",
        locked.rlim_cur == RLIM_INFINITY ? json_null() : json_integer((json_int_t)locked.rlim_cur));

    report_fact(report, "system", facts);
    if (!options.json)
        printf("rnic %s on Linux %s, %s, with %d-byte pages\n", RNIC_VERSION,
               field_text(facts, "kernel"), field_text(facts, "machine"), getpagesize());
}

static bool check_bus(struct report *report, const json_t *device)
{
    const char *address = json_string_value(json_object_get(device, "address"));
    struct pci_function function;

    if (strcmp(field_text(device, "type"), "vfio") != 0)
        return report_step(report, "bus", STEP_PASSED, "a software adapter, through vfio-user");
    if (!address || pci_read(address, &function))
        return report_step(report, "bus", STEP_FAILED, "sysfs has no function %s",
                           field_text(device, "address"));
    report_fact(report, "function", pci_describe(&function));
    return report_step(report, "bus", STEP_PASSED, "%s is %s, through %s, with %s vectors", address,
                       field_text(device, "pci_id"), field_text(device, "bus"),
                       field_text(device, "vectors"));
}

static bool check_bring_up(struct report *report, const json_t *device)
{
    if (strcmp(field_text(device, "state"), "running") != 0)
        return report_step(report, "bring-up", STEP_FAILED, "the device is %s: %s",
                           field_text(device, "state"), field_text(device, "failure"));
    return report_step(report, "bring-up", STEP_PASSED,
                       "firmware %s, %s queue pairs, %s extensions", field_text(device, "firmware"),
                       field_text(device, "limits.max_qp"),
                       json_is_true(json_object_get(device, "extensions")) ? "with" : "no");
}

static void check_registers(struct report *report)
{
    json_t *registers;
    int error = gather(report, "dev.registers", "registers", &registers);

    if (error)
        report_refusal(report, "registers", error);
    else
        report_step(report, "registers", STEP_PASSED, "read %zu", json_array_size(registers));
}

static bool check_port(struct report *report)
{
    json_t *links;
    int error = gather(report, "link.list", "links", &links);
    const json_t *link = json_array_get(links, 0);

    if (error)
        return report_refusal(report, "port", error);
    if (strcmp(field_text(link, "state"), "ACTIVE") != 0)
        return report_step(report, "port", STEP_FAILED,
                           "it is down (%s); set its interface, %s, up",
                           field_text(link, "physical_state"), field_text(link, "netdev"));
    return report_step(report, "port", STEP_PASSED, "active on %s, with a path MTU of %s",
                       json_is_string(json_object_get(link, "netdev")) ? field_text(link, "netdev")
                                                                       : "this host alone",
                       field_text(link, "path_mtu"));
}

/* Returns the GID with the wanted index, or by default the first IPv4 one, or else the first. */
static const json_t *choose_gid(const json_t *gids, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(gids); i++) {
        const json_t *gid = json_array_get(gids, i);

        if (wanted ? json_equal(json_object_get(gid, "index"), wanted)
                   : strchr(field_text(gid, "address"), '.') != NULL)
            return gid;
    }
    return wanted ? NULL : json_array_get(gids, 0);
}

static const json_t *check_address(struct report *report, const json_t *wanted)
{
    json_t *gids;
    int error = gather(report, "gid.list", "gids", &gids);
    const json_t *gid = choose_gid(gids, wanted);

    if (error)
        report_refusal(report, "address", error);
    else if (gid)
        report_step(report, "address", STEP_PASSED, "GID %s is %s", field_text(gid, "index"),
                    field_text(gid, "address"));
    else
        report_step(report, "address", STEP_FAILED, "there is no %s",
                    wanted ? "such GID; 'rnicctl gid show' lists them"
                           : "GID; give the link's interface an address");
    return gid;
}

static void check_counters(struct report *report)
{
    json_t *counters;
    int error = gather(report, "stats.devices", "counters", &counters);

    if (error)
        report_refusal(report, "counters", error);
    else
        report_step(report, "counters", STEP_PASSED, "the adapter still answers");
}

/* The daemon's own words for what this run's program was refused, or got wrong. */
static void gather_explanations(struct report *report)
{
    json_t *params = json_pack("{sb}", "descendants", true), *records = NULL;

    if (!rpc_try("explain.list", params, &records))
        records = report_fact(report, "explanations", records);
    for (size_t i = 0; !options.json && i < json_array_size(records); i++)
        remark("%s", field_text(json_array_get(records, i), "message"));
    json_decref(params);
}

static void check_device(struct report *report, const json_t *device, const json_t *wanted_gid)
{
    if (strcmp(field_text(device, "state"), "ethernet-only") == 0) {
        report_step(report, "bring-up", STEP_PASSED,
                    "the function has Ethernet, and no RDMA device");
        run_verbs_program(report, NULL);
        return;
    }
    if (!check_bring_up(report, device))
        return;
    check_bus(report, device);
    check_registers(report);
    const json_t *gid = check_port(report) ? check_address(report, wanted_gid) : NULL;

    if (!gid)
        return;
    run_verbs_program(report, field_text(gid, "index"));
    check_counters(report);
    if (report->counts[STEP_FAILED])
        gather_explanations(report);
}

static int selftest(struct invocation *invocation)
{
    json_t *devices = NULL;
    int status = rpc_call("daemon.hold", NULL, NULL);

    if (!status)
        status = rpc_call("dev.query", invocation->params, &devices);
    if (status)
        return status;
    struct report report = report_start(argument_text(invocation, "device"));
    json_t *device = json_array_get(devices, 0);

    describe_system(&report);
    report_fact(&report, "adapter", json_incref(device));
    check_device(&report, device, json_object_get(invocation->params, "gid"));
    json_decref(devices);
    return report_finish(&report);
}

const struct command selftest_command = {
    .name = "selftest",
    .summary = "Check a device step by step, from its bus to RDMA traffic",
    .arguments =
        (const struct argument[]){
            THE_DEVICE,
            {"gid", "gid", VALUE_COUNT, "INDEX",
             .help = "the address to use; by default the first IPv4 one"},
            {0},
        },
    .run = selftest,
    .description = "Two queue pairs on the device talk to each other, and other programs are not "
                   "disturbed. With -j the report adds the registers, limits, addresses and "
                   "counters: send that form with a fault report.",
    .example = "-p selftest rnic0",
};
