#!/usr/bin/env bats
# What ibv_query_device() says can be had, whatever the configuration.

load ../cli/helpers

REACH=$RNIC_BUILD/tests/clients/reach

# reachable_under SETTING...: with those [limits], on a device with extensions and one without.
reachable_under() {
    start_rnicd '[limits]' "$@" '[link extended]' 'type = soft' \
        '[link native]' 'type = soft' 'extensions = no'
    local device
    for device in extended native; do
        RNIC_TEST_DEVICE=$device rnicctl run -- "$REACH" quota
    done
}

# advertised [RUN OPTION...]: prints max_qp, max_cq, max_mr, max_pd, max_mw and max_srq.
advertised() {
    rnicctl run "$@" -- ibv_devinfo -v | awk '$1 ~ /^max_(qp|cq|mr|pd|mw|srq):/ { print $2 }' |
        paste -sd ' '
}

@test "each limit can be reached within max_objects and max_registered_bytes" {
    reachable_under 'max_objects = 50' 'max_registered_bytes = 1M'
    [[ $(advertised) == "48 50 49 50 49 49 48 50 49 50 0 0" ]]
}

@test "each limit can be reached within max_queue_bytes" {
    reachable_under 'max_objects = 400' 'max_queue_bytes = 1M' 'max_registered_bytes = 100'
}

# A user has 262,144 objects, one of them the PD. Of the device's 65,536 queue pairs and PDs, 65,000
# CQs and 16,384 SRQs a private daemon keeps one, and a system daemon an eighth.
@test "the default limits are those of the device and one user" {
    need ibv_devinfo
    [[ $(advertised) == "65535 64999 262143 65535 262143 16383" ]]
    [[ $(advertised --no-extensions) == "65535 64999 262143 65535 0 0" ]]
    RNIC_RUNTIME_DIR=$RNIC_RUNTIME_DIR/system start_rnicd '[link rnic0]' 'type = soft'
    [[ $(RNIC_RUNTIME_DIR=$RNIC_RUNTIME_DIR/system advertised) == "57344 56875 262143 57344 262143 14336" ]]
}
