#!/usr/bin/env bats
# A client of the system daemon harms only itself, and leaves nothing behind.

load ../support/helpers
load daemon

setup() {
    rnic_setup
    start_daemon
    held=$(holdings)
}

harmless() {
    scenario "$1"
    assert_released "$held"
    (($(adapter_pid) == ADAPTER_PID))
}

@test "a client that scribbles on its queues and rings harms only itself" {
    harmless scribbling.c
}

@test "a client that loses its memory, stops, executes or forks harms only itself" {
    harmless lost_memory.c
}

@test "a client that calls the daemon itself reaches nothing of another's" {
    harmless raw_calls.c
}

@test "a client whose pages never arrive holds up no other" {
    need_namespaces
    [[ -w /dev/fuse ]] || cannot_run "this user may not open /dev/fuse"
    run -0 rnicctl run -- unshare -Urm "$RNIC_BUILD/tests/clients/clients" stalled_memory.c
    [[ $output != *SKIP* ]] || cannot_run "FUSE cannot be mounted here"
    assert_released "$held"
}

@test "a client killed at any point leaves nothing behind" {
    local delay
    for delay in $(seq 0 3 90); do
        spawn "client-$delay" rnicctl run -- bytecheck --pair --events --qps 8 --rounds 1000000
        # The moment of the kill is what varies.
        sleep "${delay}e-3"
        kill -KILL -- "-$(pid_of "client-$delay")" || kill -KILL "$(pid_of "client-$delay")"
    done
    assert_released "$held"
    (($(adapter_pid) == ADAPTER_PID))
}

@test "a refusal is logged with the field, its value and the limit" {
    scenario refusals.c
    local pattern
    (($(wc -l <patterns) == 5))
    while read -r pattern; do
        wait_until grep -Eiq "$pattern" daemon.log
    done <patterns
}

@test "a reused pid reaches nothing of the dead client's, on either kind of daemon" {
    need_namespaces
    local mode
    for mode in extended system; do
        # shellcheck disable=SC2016 # the inner shell expands these
        unshare -Urpf --mount-proc "$RNIC_SOURCE/tests/support/on-device" "$mode" sh -c \
            'DAEMON_PID=$(rnicctl -j status | jq .pid) "$RNIC_BUILD/tests/clients/clients" reused_pid.c'
    done
}
