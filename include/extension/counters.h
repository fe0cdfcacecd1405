/* The software adapter's own counters, beside MANA's port counters. Add only at the end. */
#pragma once

/* X(constant, name, meaning). Names are rxe's or mlx5's where they count the same thing. */
#define EXT_PORT_COUNTER_LIST(X)                                                                   \
    X(MESSAGES_SENT, "sent_messages", "Requests that reached their peer or the wire")              \
    X(BYTES_SENT, "sent_bytes", "Payload of sends, writes and read responses")                     \
    X(MESSAGES_RECEIVED, "rcvd_messages", "Requests carried out for a peer")                       \
    X(BYTES_RECEIVED, "rcvd_bytes", "Payload placed in memory")                                    \
    X(ATOMICS_RECEIVED, "rx_atomic_requests", "Atomic requests carried out")                       \
    X(OUT_OF_BUFFER, "out_of_buffer", "Messages that found no receive posted")                     \
    X(QKEY_VIOLATIONS, "qkey_violations", "Datagrams with the wrong Q_Key")                        \
    X(UNDELIVERABLE, "rx_undeliverable", "Messages for a missing or unready queue pair")           \
    X(CQ_OVERRUNS, "cq_overruns", "Completion queues that overflowed")                             \
    X(PROBES, "probe_retries", "Packets sent again after a short silence, at no cost in retries")  \
    X(ICRC_ERRORS, "rx_icrc_encapsulated", "Packets with a wrong ICRC")                            \
    X(MALFORMED, "rx_malformed", "Packets whose size, headers or version cannot be")               \
    X(PKEY_VIOLATIONS, "pkey_violations", "Packets for another partition")                         \
    X(WRONG_SOURCE, "rx_wrong_source", "Packets for a queue pair that is connected elsewhere")     \
    X(UNEXPECTED, "rx_unexpected", "Packets that their queue pair could not use")                  \
    X(RECEIVE_OVERFLOWS, "rx_overflows",                                                           \
      "Datagrams that the kernel dropped before the adapter read them")                            \
    X(SEND_ERRORS, "send_err", "Packets that the network refused")                                 \
    X(FAULTS_INJECTED, "faults_injected",                                                          \
      "Packets dropped, doubled, held or corrupted on purpose")                                    \
    X(ECN_MARKS, "np_ecn_marked_roce_packets", "Packets that a congested switch had marked")       \
    X(CNPS_SENT, "np_cnp_sent", "Congestion notifications sent for those")                         \
    X(NETWORK_ERRORS, "rx_icmp_errors", "Reports that a packet could not be delivered")            \
    X(FLUSHES_RECEIVED, "rx_flush_requests", "Flush requests carried out")                         \
    X(MULTICAST_SENT, "multicast_xmit_packets", "Datagrams sent to a group")                       \
    X(MULTICAST_RECEIVED, "multicast_rcv_packets", "Datagrams for a group that has members here")  \
    X(XRC_SWITCHES, "xrc_srq_switches", "Times that an XRC connection moved on to another SRQ")

#define EXT_QP_COUNTER_LIST(X)                                                                     \
    X(MESSAGES_SENT, "sent_messages", "Requests that reached their peer or the wire")              \
    X(BYTES_SENT, "sent_bytes", "Payload of sends, writes and read responses")                     \
    X(MESSAGES_RECEIVED, "rcvd_messages", "Requests carried out for a peer")                       \
    X(BYTES_RECEIVED, "rcvd_bytes", "Payload placed in memory")                                    \
    X(RETRIES, "retries", "Times that requests were sent again")                                   \
    X(RNR_NAKS, "rcvd_rnr_err", "Times that the peer had no receive posted")                       \
    X(ERRORS, "errors", "Failed requests and receives, flushes apart")

#define EXT_PORT_COUNTER_CONSTANT(constant, name, meaning) EXT_PORT_##constant,
enum ext_port_counter {
    EXT_PORT_COUNTER_LIST(EXT_PORT_COUNTER_CONSTANT) EXT_PORT_COUNTERS
};

#define EXT_QP_COUNTER_CONSTANT(constant, name, meaning) EXT_QP_COUNTER_##constant,
enum ext_qp_counter {
    EXT_QP_COUNTER_LIST(EXT_QP_COUNTER_CONSTANT) EXT_QP_COUNTERS
};
