/* Reads a device's counters and registers, and names them. */
#include "device/statistics.h"

#include "extension/commands.h"
#include "gdma/command.h"
#include "mana/counters.h"
#include "mana/rdma_commands.h"
#include "mana/registers.h"
#include "service/json.h"

/* rxe's or mlx5's name where it counts the same thing, and otherwise mana_ib's. */
static const char *const port_counter_names[MANA_PORT_COUNTERS] = {
    [MANA_COUNTER_REQUESTER_TIMEOUT] = "local_ack_timeout_err",
    [MANA_COUNTER_REQUESTER_SEQUENCE_NAK] = "rcvd_seq_err",
    [MANA_COUNTER_REQUESTER_RNR_NAK] = "rcvd_rnr_err",
    [MANA_COUNTER_RESPONDER_RNR_NAK] = "send_rnr_err",
    [MANA_COUNTER_OUT_OF_SEQUENCE] = "out_of_seq_request",
    [MANA_COUNTER_DUPLICATE_REQUEST] = "duplicate_request",
    [MANA_COUNTER_IMPLICIT_NAK] = "implied_nak_seq_err",
    [MANA_COUNTER_READ_RESPONSE_MISMATCH] = "requester_readresp_psn_mismatch",
    [MANA_COUNTER_NAK_INVALID_REQUEST] = "req_remote_invalid_request",
    [MANA_COUNTER_NAK_ACCESS] = "req_remote_access_errors",
    [MANA_COUNTER_NAK_OPERATION] = "nak_opp_err",
    [MANA_COUNTER_NAK_INVALID_READ] = "nak_inv_read",
    [MANA_COUNTER_LOCAL_LENGTH_ERROR] = "resp_local_length_error",
    [MANA_COUNTER_LOCAL_PROTECTION_ERROR] = "requestor_local_prot_error",
    [MANA_COUNTER_REMOTE_ACCESS_ERROR] = "resp_remote_access_errors",
    [MANA_COUNTER_LOCAL_QP_ERROR] = "responder_local_qp_error",
    [MANA_COUNTER_MALFORMED_WQE] = "responder_malformed_wqe",
    [MANA_COUNTER_HARDWARE_ERROR] = "general_hw_error",
    [MANA_COUNTER_RNR_RETRIES_EXCEEDED] = "retry_rnr_exceeded_err",
    [MANA_COUNTER_RETRIES_EXCEEDED] = "retry_exceeded_err",
    [MANA_COUNTER_FATAL_ERRORS] = "total_fatal_error",
    [MANA_COUNTER_CNPS_RECEIVED] = "rp_cnp_handled",
    [MANA_COUNTER_QPS_CONGESTED] = "num_qps_congested",
    [MANA_COUNTER_RATE_INCREASES] = "rate_inc_events",
    [MANA_COUNTER_QPS_RECOVERED] = "num_qps_recovered",
    [MANA_COUNTER_CURRENT_RATE] = "current_rate",
    [MANA_COUNTER_DUPLICATES_RECEIVED] = "dup_rx_requests",
    [MANA_COUNTER_TX_BYTES] = "tx_bytes",
    [MANA_COUNTER_RX_BYTES] = "rx_bytes",
    [MANA_COUNTER_RX_SENDS] = "rx_send_requests",
    [MANA_COUNTER_RX_WRITES] = "rx_write_requests",
    [MANA_COUNTER_RX_READS] = "rx_read_requests",
    [MANA_COUNTER_TX_PACKETS] = "sent_pkts",
    [MANA_COUNTER_RX_PACKETS] = "rcvd_pkts",
};

#define COUNTER_NAME(constant, name, meaning) name,
static const char *const extended_counter_names[] = {EXT_PORT_COUNTER_LIST(COUNTER_NAME)};

int counters_add(json_t *object, const char *const *names, const uint64_t *values, size_t count,
                 struct refusal *why)
{
    for (size_t i = 0; i < count; i++)
        if (json_object_set_new(object, names[i],
                                json_integer((json_int_t)(values[i] & INT64_MAX))))
            return refuse_no_memory(why);
    return 0;
}

static int add_mana_counters(struct device *device, json_t *port, struct refusal *why)
{
    struct mana_handle_request request = {.handle = device->adapter};
    struct mana_port_counters_response response;
    int error = GDMA_CALL(&device->gdma, MANA_CMD_QUERY_PORT_COUNTERS, &request, &response, why);

    return error
               ? error
               : counters_add(port, port_counter_names, response.counters, MANA_PORT_COUNTERS, why);
}

static int add_congestion_counters(struct device *device, json_t *port, struct refusal *why)
{
    static const char *const names[] = {"np_cnp_sent", "np_ecn_marked_roce_packets"};
    struct mana_handle_request request = {.handle = device->adapter};
    struct mana_device_counters_response response;
    int error = GDMA_CALL(&device->gdma, MANA_CMD_QUERY_DEVICE_COUNTERS, &request, &response, why);
    const uint64_t values[] = {response.cnps_sent, response.ecn_marks_received};

    return error ? error : counters_add(port, names, values, ARRAY_SIZE(names), why);
}

static int add_extended_counters(struct device *device, json_t *port, struct refusal *why)
{
    struct mana_request request = {0};
    struct ext_counters_response response;
    int error = GDMA_CALL(&device->gdma, EXT_QUERY_COUNTERS, &request, &response, why);

    return error ? error
                 : counters_add(port, extended_counter_names, response.counters, EXT_PORT_COUNTERS,
                                why);
}

static int add_adapter_counters(struct device *device, json_t *port, struct refusal *why)
{
    if (device_hold(device, NULL))
        return 0;
    int error = add_mana_counters(device, port, why);

    if (!error && device->capabilities.congestion_counters)
        error = add_congestion_counters(device, port, why);
    if (!error && device->capabilities.extended)
        error = add_extended_counters(device, port, why);
    device_drop(device);
    return error;
}

static json_t *driver_counters(const struct device_counters *counters)
{
    const struct gdma_counters *gdma = &counters->gdma;

    // clang-format off
    return json_pack("{sI sI sI sI sI sI sI sI sI sI sI sI}",
                     "pf_commands", (json_int_t)gdma->commands,
                     "pf_command_failures", (json_int_t)gdma->command_failures,
                     "pf_command_timeouts", (json_int_t)gdma->command_timeouts,
                     "pf_late_replies", (json_int_t)gdma->late_replies,
                     "pf_bad_replies", (json_int_t)gdma->bad_replies,
                     "pf_region_messages", (json_int_t)gdma->region_messages,
                     "interrupts", (json_int_t)gdma->interrupts,
                     "impossible_entries", (json_int_t)gdma->impossible_entries,
                     "restarts", (json_int_t)counters->restarts,
                     "refusals", (json_int_t)counters->refusals,
                     "vport_frames", (json_int_t)counters->vport_frames,
                     "qp_errors", (json_int_t)counters->qp_errors);
    // clang-format on
}

int device_statistics(struct device *device, json_t **out, struct refusal *why)
{
    json_t *all =
        json_pack("{s{sI} so}", "port", "link_downed", (json_int_t)device->counters.link_downed,
                  "driver", driver_counters(&device->counters));
    int error = all ? add_adapter_counters(device, json_object_get(all, "port"), why)
                    : refuse_no_memory(why);

    if (error)
        json_decref(all);
    else
        *out = all;
    return error;
}

struct register_kind {
    const char *name;
    uint64_t offset;
    unsigned int width;
    const char *meaning;
};

static int add_register(struct device *device, json_t *list, const struct register_kind *kind,
                        struct refusal *why)
{
    uint64_t value;
    int error = gdma_read(&device->gdma, kind->offset, kind->width, &value, why);

    if (error)
        return error;
    json_t *row = json_pack("{ss so so ss}", "name", kind->name, "offset", json_hex(kind->offset),
                            "value", json_hex(value), "meaning", kind->meaning);

    return json_array_append_new(list, row) ? refuse_no_memory(why) : 0;
}

int device_registers(struct device *device, json_t **out, struct refusal *why)
{
    bool is_pf = device->gdma.bus && bus_info(device->gdma.bus)->device_id == MANA_PCI_DEVICE_PF;
    const struct register_kind kinds[] = {
        {"version", MANA_REG_VERSION, 4, "major in bits 24-31, minor in 16-23, micro in 0-15"},
        {"doorbell_offset", is_pf ? MANA_PF_REG_DOORBELL_OFFSET : MANA_REG_DOORBELL_OFFSET, 8,
         "where doorbell page 0 is"},
        {"doorbell_stride", is_pf ? MANA_PF_REG_DOORBELL_STRIDE : MANA_REG_DOORBELL_STRIDE, 2,
         "bytes from one doorbell page to the next"},
        {"window_offset", MANA_REG_WINDOW_OFFSET, 8, "where the shared-memory window is"},
        {"window_size", MANA_REG_WINDOW_SIZE, 2, "bytes in the window"},
        {"window_header", device->gdma.window + offsetof(struct mana_window, header), 4,
         "type in bits 0-2, response in 7, status in 8-15, held by the device in 31"},
    };
    int error = device_hold(device, why);

    if (error)
        return error;
    json_t *list = json_array();

    for (size_t i = 0; !error && i < ARRAY_SIZE(kinds); i++)
        if (!is_pf ||
            (kinds[i].offset != MANA_REG_WINDOW_OFFSET && kinds[i].offset != MANA_REG_WINDOW_SIZE))
            error = add_register(device, list, &kinds[i], why);
    device_drop(device);
    if (error)
        json_decref(list);
    else
        *out = list;
    return error;
}
