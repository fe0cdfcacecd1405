#!/usr/bin/env bats
# The helpers fail when they should, since every other bats file relies on that.

load helpers

@test "tests run as an ordinary user" {
    ((EUID != 0))
}

@test "a wait fails at its deadline" {
    DEADLINE=0 run ! wait_until false
    contains "$output" "still false"
}

@test "finish returns the program's status" {
    local status=0
    spawn program sh -c 'exit 7'
    finish program || status=$?
    ((status == 7))
}

@test "a pair fails if either side does" {
    pair 1 true --- true
    run ! pair 1 false --- true
    run ! pair 1 true --- false
}

@test "json_is fails on a false filter, no output or a failed command" {
    json_is '.a == 1' echo '{"a": 1}'
    run ! json_is '.a == 2' echo '{"a": 1}'
    run ! json_is true true
    run ! json_is true false
}

@test "a test that cannot run fails in CI" {
    CI=true run ! need a-program-that-does-not-exist
    contains "$output" "is not installed"
}
