/* The rules that a checked program is held to. docs/check.md explains each. */
#pragma once

/* Its constant, its name, whether breaking it is an error, and what its two call stacks are of. */
#define EACH_RULE(X)                                                                               \
    X(BUFFER_CHANGED, "buffer-changed", true, "posted", "found")                                   \
    X(BUFFER_WRITTEN, "buffer-written", true, "posted", "found")                                   \
    X(REGION_DEREGISTERED, "region-deregistered", true, "posted", "deregistered")                  \
    X(REGION_UNMAPPED, "region-unmapped", true, "posted", "unmapped")                              \
    X(UNFENCED_READ, "unfenced-read", true, "read posted", "used")                                 \
    X(CQ_OVERRUN, "cq-overrun", true, "CQ created", "posted")                                      \
    X(NO_SIGNALLED_SEND, "no-signalled-send", true, "first posted", "refused")                     \
    X(RECEIVER_NOT_READY, "receiver-not-ready", true, "connected", "posted")                       \
    X(MTU_MISMATCH, "mtu-mismatch", true, "connected", "peer connected")                           \
    X(PSN_MISMATCH, "psn-mismatch", true, "connected", "peer connected")                           \
    X(READ_RESOURCES, "read-resources", true, "connected", "peer connected")                       \
    X(MISSED_EVENT, "missed-event", true, "armed", "waited")                                       \
    X(UNACKNOWLEDGED_EVENT, "unacknowledged-event", true, "event taken", "found")                  \
    X(UNCONFIRMED_SEND, "unconfirmed-send", false, "posted", "found")                              \
    X(SHARED_BUFFER, "shared-buffer", false, "posted", "found")                                    \
    X(QUEUE_LIMIT, "queue-limit", false, "created", "refused")                                     \
    X(LEAK, "leak", false, "created", "")                                                          \
    X(NOT_ON_MANA, "not-on-mana", false, "used", "")

#define RULE_CONSTANT(constant, ...) RULE_##constant,

enum rule {
    EACH_RULE(RULE_CONSTANT) RULES
};
