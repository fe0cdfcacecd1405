#!/usr/bin/env bats
# The daemon on a software adapter that misbehaves. Each fault ends in recovery or a clean error.

load ../../support/helpers
load ../../clients/daemon

CREATE_PD=29

setup() {
    rnic_setup
    start_daemon '[link rnic0]' 'command_timeout_ms = 3000'
    held=$(holdings)
}

works() {
    rnicctl run -- bytecheck --pair --events --rounds 3
}

# counted NAME VALUE
counted() {
    wait_until json_is ".[0].driver.$1 == $2" rnicctl -j stats
}

recovers() {
    counted restarts "$1"
    wait_until json_is '.[0].state == "ACTIVE"' rnicctl -j link show
    works
    assert_released "$held"
}

@test "replies that all come twice do no harm" {
    rnicctl fault rnic0 pf duplicate count 100000
    recovers 0
    json_is '.[0].driver.pf_bad_replies > 20' rnicctl -j stats
}

@test "a refused command fails its call, says why, and resets nothing" {
    rnicctl fault rnic0 pf fail code $CREATE_PD
    run ! works
    contains "$output" "asked to create a protection domain, the PF answered with status"
    recovers 0
}

@test "a reply that is slow, but within its deadline, is waited for" {
    rnicctl fault rnic0 pf late code $CREATE_PD delay-time 100ms
    recovers 0
}

@test "a command that gets no usable reply fails, and the function is reset" {
    rnicctl fault rnic0 pf short code $CREATE_PD
    run ! works
    contains "$output" "did not answer in 3000 ms when asked to create a protection domain"
    recovers 1
}

@test "resets, servicing and registers of all ones are fatal to programs, and then it runs again" {
    local restarts=0
    for event in reset-request reconfigure vanish; do
        spawn "$event" rnicctl run -- stdbuf -oL ibv_asyncwatch
        wait_until grep -q "async event FD" "$event.log"
        rnicctl fault rnic0 event "$event"
        wait_until grep -q IBV_EVENT_DEVICE_FATAL "$event.log"
        kill -- "-$(pid_of "$event")" 2>/dev/null || true
        recovers $((++restarts))
    done
}

@test "suspended RDMA is fatal to programs, and comes back when the host resumes it, with no reset" {
    spawn watcher rnicctl run -- stdbuf -oL ibv_asyncwatch
    wait_until grep -q "async event FD" watcher.log
    rnicctl fault rnic0 event rdma-suspend
    wait_until grep -q IBV_EVENT_DEVICE_FATAL watcher.log
    json_is '.[0].state == "suspended"' rnicctl -j dev show
    run ! works
    rnicctl fault rnic0 event rdma-resume
    kill -- "-$(pid_of watcher)" 2>/dev/null || true
    recovers 0
}
