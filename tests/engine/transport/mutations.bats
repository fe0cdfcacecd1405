#!/usr/bin/env bats
# The simulator finds the faults in read retries that Linux's rxe once had, and others that only
# rings and changes of link can show. meson.build makes them.

load ../../support/helpers

is_found() {
    run -1 "$RNIC_BUILD/tests/engine/transport/$1"
    contains "$output" "not true: "
}

@test "the simulator finds a requester that refuses 'first' at a retried read's PSN" {
    is_found first-refused-at-retry
}

@test "the simulator finds an ACK that moves the completed PSN past a read" {
    is_found ack-passes-read
}

@test "the simulator finds a retried read that asks for the first address" {
    is_found retry-address-kept
}

@test "the simulator finds a retried read that asks for the whole length" {
    is_found retry-length-kept
}

@test "the simulator finds a timeout that counts against a peer that has yet to read" {
    is_found slow-peer-given-up
}

@test "the simulator finds a segment that is taken for one packet" {
    is_found segment-takes-one-psn
}

@test "the simulator finds a share of the window that outlasts a change of link" {
    is_found share-kept-on-leaving
}
