#!/usr/bin/env bats
# The configured limits for each user hold, and what was taken is given back.

load ../support/helpers
load daemon

@test "each limit for a user holds, and a refusal harms nothing" {
    start_daemon '[limits]' 'max_contexts = 4' 'max_objects = 100' 'max_registered_bytes = 4M' \
        'max_queue_bytes = 4M' 'max_connections = 16' 'max_message_bytes = 8K' 'max_nesting = 8'
    held=$(holdings)
    scenario quotas.c
    assert_released "$held"
}
