#!/usr/bin/env bats
# Debian's ping-pong programs, unmodified.

load ../support/helpers

# pingpong PROGRAM ITERATIONS [OPTION...]
pingpong() {
    need "$1"
    rnic_pair "$1" -g 0 -c -n "$2" "${@:3}"
    grep -q "^$2 iters in" client.log

    # A failed check of the data is only printed.
    run ! grep "invalid data" server.log client.log
}

at_every_size() {
    local size
    for size in 1 1023 4096 65537 1048576 8388608; do
        pingpong ibv_rc_pingpong 10 -s "$size" "$@"
    done
}

@test "ibv_rc_pingpong runs with its defaults" {
    pingpong ibv_rc_pingpong 1000
}

@test "ibv_rc_pingpong runs from 1 B to 8 MiB, polling and with events" {
    at_every_size
    at_every_size -e
}

@test "ibv_rc_pingpong runs from 1 B to 8 MiB, polling and with events, without extensions" {
    hold_daemon --no-extensions
    at_every_size
    at_every_size -e
}

@test "ibv_rc_pingpong runs with the ibv_wr calls and with timestamps" {
    pingpong ibv_rc_pingpong 100 -N
    pingpong ibv_rc_pingpong 100 -t
    grep -q "Average receive completion clock cycles" client.log
}

@test "ibv_ud_pingpong runs" {
    pingpong ibv_ud_pingpong 100
    pingpong ibv_ud_pingpong 100 -e -s 1
}

@test "ibv_uc_pingpong runs" {
    pingpong ibv_uc_pingpong 100
    pingpong ibv_uc_pingpong 100 -e -s 100000
}

@test "ibv_srq_pingpong runs" {
    pingpong ibv_srq_pingpong 100
    pingpong ibv_srq_pingpong 100 -e -q 64
}
