#!/usr/bin/env bats
# Programs get a clean failure when the adapter or the daemon dies, and can start again.

load ../support/helpers
load daemon

@test "the adapter's death is fatal to contexts, and it is restarted" {
    start_daemon
    held=$(holdings)
    scenario the_adapters_death
    assert_released "$held"
}

@test "the daemon's death is fatal to contexts, and takes its adapter with it" {
    start_daemon
    spawn program rnicctl run -- "$RNIC_BUILD/tests/clients/clients" the_daemons_death
    wait_until is_gone "$DAEMON_PID"
    wait_until is_gone "$ADAPTER_PID"
    start_daemon
    finish program
}

@test "objects are destroyed although the adapter does not answer" {
    start_daemon '[link rnic0]' 'command_timeout_ms = 3000'
    scenario although_the_adapter_does_not_answer
    wait_until json_is '. == []' rnicctl -j resource show
}

@test "the daemon is off the data path" {
    start_daemon
    scenario while_the_daemon_is_stopped
}

@test "a call for an rdma_cm event is not failed by another thread's closing the channel" {
    start_daemon
    scenario overlaps_the_channels_end
}

# Starts many programs at once, and succeeds if each worked, all on one daemon.
start_many() {
    local run
    for run in {1..16}; do
        spawn "run-$run" rnicctl run -- sh -c \
            'bytecheck --pair --events --rounds 1 && rnicctl -j status | jq .pid >>pids && exec sleep 3600'
    done
    wait_until awk 'END { exit NR != 16 }' pids
    (($(sort -u pids | wc -l) == 1))
}

@test "many runs that start at once share one private daemon, also over a dead one's socket" {
    start_many
    kill -KILL "$(head -n 1 pids)"
    local run
    for run in {1..16}; do
        kill -KILL -- "-$(pid_of "run-$run")"
    done
    wait_until is_gone "$(head -n 1 pids)"
    [[ -n $(find "$RNIC_RUNTIME_DIR" -type s) ]]
    rm pids
    start_many
}
