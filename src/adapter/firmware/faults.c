/* Makes the PF misbehave on request, so that drivers can be tested against that. */

#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "firmware/firmware.h"
#include "rdma/device.h"

enum {
    MAX_DELAY_MS = 3600 * 1000,
    DEFAULT_DELAY_MS = 1000,
};

static const struct {
    const char *name;
    struct reply_plan plan; /* a status or delay is a mark that the request's own is used */
} replies[] = {
    {"none", {.copies = 1}},
    {"fail", {.copies = 1, .status = 1}},
    {"late", {.copies = 1, .delay_ns = 1}},
    {"missing", {.copies = 0}},
    {"duplicate", {.copies = 2}},
    {"short", {.copies = 1, .truncate = true}},
    {"wrong", {.copies = 1, .mislabel = true}},
};

static const struct {
    const char *name;
    enum mana_eqe_type type;
    uint32_t data;
} events[] = {
    {"reset-request", MANA_EQE_RESET_REQUEST, 0},
    {"reconfigure", MANA_EQE_FPGA_RECONFIGURE, 0},
    {"rdma-suspend", MANA_EQE_SERVICE, MANA_PUT(MANA_EQE_SERVICE_KIND, MANA_SERVICE_RDMA_SUSPEND)},
    {"rdma-resume", MANA_EQE_SERVICE, MANA_PUT(MANA_EQE_SERVICE_KIND, MANA_SERVICE_RDMA_RESUME)},
    {"link-up", MANA_EQE_RECONFIGURE, MANA_PUT(MANA_EQE_KEY, MANA_RECONFIGURE_LINK_UP)},
    {"link-down", MANA_EQE_RECONFIGURE, MANA_PUT(MANA_EQE_KEY, MANA_RECONFIGURE_LINK_DOWN)},
};

struct reply_plan reply_faults_plan(struct reply_faults *faults, uint32_t code)
{
    if (!faults->remaining || (faults->code && faults->code != code))
        return replies[0].plan;
    if (faults->after) {
        faults->after--;
        return replies[0].plan;
    }
    faults->remaining--;
    return faults->plan;
}

static bool is_word(json_int_t value)
{
    return value >= 0 && value <= UINT32_MAX;
}

static json_t *describe(const struct reply_faults *faults)
{
    return json_pack("{s:I,s:I}", "after", (json_int_t)faults->after, "remaining",
                     (json_int_t)faults->remaining);
}

static json_t *set_reply_fault(struct firmware *firmware, json_t *request)
{
    struct reply_faults *faults = &firmware->faults;
    const char *command;
    const char *name = NULL;
    json_int_t code = 0, after = 0, count = 1;
    json_int_t status = EXT_STATUS_EXHAUSTED, delay_ms = DEFAULT_DELAY_MS;
    json_error_t problem;
    size_t kind = 0;

    if (json_unpack_ex(request, &problem, JSON_STRICT, "{s:s,s?s,s?I,s?I,s?I,s?I,s?I}", "command",
                       &command, "reply", &name, "code", &code, "after", &after, "count", &count,
                       "status", &status, "delay_ms", &delay_ms) < 0)
        return control_refuse(
            EINVAL, "a PF fault has a word for \"reply\", and whole numbers for \"code\", "
                    "\"after\", \"count\", \"status\" and \"delay_ms\"");
    if (!name)
        return describe(faults);
    while (kind < ARRAY_SIZE(replies) && strcasecmp(replies[kind].name, name) != 0)
        kind++;
    if (kind == ARRAY_SIZE(replies))
        return control_refuse(EINVAL,
                              "a reply is none, fail, late, missing, duplicate, short or wrong");
    if (!is_word(code) || !is_word(after) || !is_word(count) || !is_word(status) || !status)
        return control_refuse(EINVAL,
                              "code, after and count are 0 to 4294967295; so is status, but not 0");
    if (delay_ms < 1 || delay_ms > MAX_DELAY_MS)
        return control_refuse(EINVAL, "delay_ms is 1 to 3600000");
    faults->plan = replies[kind].plan;
    faults->plan.status *= (uint32_t)status;
    faults->plan.delay_ns *= (uint64_t)delay_ms * NS_PER_MS;
    faults->code = (uint32_t)code;
    faults->after = kind ? (uint32_t)after : 0;
    faults->remaining = kind ? (uint32_t)count : 0;
    return describe(faults);
}

static json_t *raise_event(struct firmware *firmware, const char *name)
{
    if (name && strcasecmp(name, "vanish") == 0) {
        firmware_reset(firmware);
        firmware->faults.vanished = true;
        return json_object();
    }
    for (size_t i = 0; name && i < ARRAY_SIZE(events); i++) {
        if (strcasecmp(events[i].name, name) != 0)
            continue;
        if (!firmware->channel.eq)
            return control_refuse(ENOTCONN, "no driver has established the hardware channel");
        if (events[i].type == MANA_EQE_SERVICE)
            firmware->rdma->suspended =
                MANA_GET(MANA_EQE_SERVICE_KIND, events[i].data) == MANA_SERVICE_RDMA_SUSPEND;
        eq_post(firmware->channel.eq, events[i].type, events[i].data, 0);
        return json_object();
    }
    return control_refuse(EINVAL,
                          "an event is reset-request, reconfigure, rdma-suspend, rdma-resume, "
                          "link-up, link-down or vanish");
}

json_t *firmware_control(struct firmware *firmware, json_t *request)
{
    const json_t *event = json_object_get(request, "event");

    return event ? raise_event(firmware, json_string_value(event))
                 : set_reply_fault(firmware, request);
}
