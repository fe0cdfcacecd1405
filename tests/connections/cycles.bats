#!/usr/bin/env bats
# Many connections, one after another and all at once.

load ../support/helpers
load ../clients/daemon

PATH=$RNIC_BUILD/tests/connections:$PATH
DEADLINE=$((10 * DEADLINE))

# Prints the KiB of heap and stack that the daemon and the adapter have.
memory() {
    awk '/^RssAnon/ { sum += $2 } END { print sum }' "/proc/$DAEMON_PID/status" "/proc/$(adapter_pid)/status"
}

# cycle ROUNDS AT_ONCE
cycle() {
    timeout "$DEADLINE" rnicctl run -- cmcycles "$@"
}

# Sets `held`, once the first message has made the ring that the daemon's queue pair keeps.
start_used_daemon() {
    start_daemon
    cycle 1 1
    wait_until json_is '. == []' rnicctl -j resource show
    held=$(holdings)
}

# Connections stay for their time-wait after their program has gone.
assert_forgotten() {
    assert_released "$1"
    wait_until json_is '.[0].cm | .cm_opened == .cm_closed' rnicctl -j stats
}

@test "cycles of connecting and disconnecting leave no object, descriptor or memory" {
    local cycles=${RNIC_TEST_CYCLES:-10000} held first last warm
    start_used_daemon
    first=$(cycle 200 1)
    assert_forgotten "$held"
    warm=$(memory)

    last=$(cycle "$cycles" 1)
    assert_forgotten "$held"
    echo "# $cycles cycles: the program $first, then $last; the daemon $warm KiB, then $(memory)" >&3
    json_is ".[0].cm | .cm_sent >= 5 * $cycles and .cm_refused == 0" rnicctl -j stats
    # The provider's table of queue pairs keeps 32 KiB for each 4,096 numbers that a context has had.
    # The smallest leak, 32 bytes a cycle, is twice that.
    json_is ".[0].descriptors == .[1].descriptors and .[1].heap - .[0].heap < 16 * $cycles + 65536" \
        echo "[$first, $last]"
    (($(memory) - warm < 2048))
}

@test "a thousand connections are open at once, and each carries a message" {
    local held
    start_used_daemon
    cycle 1 1000
    json_is '.[0].port.rx_send_requests >= 1000' rnicctl -j stats
    assert_forgotten "$held"
}
