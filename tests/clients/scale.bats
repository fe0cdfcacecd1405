#!/usr/bin/env bats
# The stated scale works, and is given back afterwards.

load ../support/helpers
load daemon

@test "10,000 queue pairs, 100,000 regions and 256 clients work at once" {
    start_daemon '[limits]' 'max_contexts = 1024'
    held=$(holdings)
    scenario scale.c
    assert_released "$held"
}
