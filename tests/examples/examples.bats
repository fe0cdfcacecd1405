#!/usr/bin/env bats
# The programs in examples/ do what they say, with and without the extensions.

load ../support/helpers

@test "send-receive carries its argument" {
    run -0 rnicctl run -- "$RNIC_BUILD/examples/send-receive" "two words"
    [[ $output == "received 9 bytes: two words" ]]
}

@test "remote-counter writes, adds and reads" {
    run -0 rnicctl run -- "$RNIC_BUILD/examples/remote-counter"
    [[ $output == $'added 2 to 40\nthe counter is 42' ]]
}

@test "remote-counter does without atomics where the device has none" {
    run -0 rnicctl run --no-extensions -- "$RNIC_BUILD/examples/remote-counter"
    [[ $output == $'this device has no atomics\nthe counter is 40' ]]
}
