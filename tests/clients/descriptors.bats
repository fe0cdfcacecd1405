#!/usr/bin/env bats
# Running out of descriptors, and descriptors that the program closes, on each daemon in each mode.

load ../support/helpers
load daemon

# descriptor_scenarios [OPTION OF rnicctl run...]
descriptor_scenarios() {
    DAEMON_PID=$(rnicctl -j status | jq -e .pid) ADAPTER_PID=$(adapter_pid)
    export DAEMON_PID ADAPTER_PID
    local held
    held=$(holdings)
    rnicctl run "$@" -- "$RNIC_BUILD/tests/clients/clients" no_descriptors.c closed_descriptors.c
    assert_released "$held"
    (($(adapter_pid) == ADAPTER_PID))
}

@test "descriptors that run out or are closed: private daemon, extended completions" {
    hold_daemon
    descriptor_scenarios
}

@test "descriptors that run out or are closed: private daemon, native completions" {
    hold_daemon --no-extensions
    descriptor_scenarios --no-extensions
}

@test "descriptors that run out or are closed: system daemon, extended completions" {
    start_daemon
    descriptor_scenarios
}

@test "descriptors that run out or are closed: system daemon, native completions" {
    start_daemon '[link rnic0]' 'type = soft' 'extensions = no'
    descriptor_scenarios
}
