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
