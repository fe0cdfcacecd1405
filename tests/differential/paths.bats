#!/usr/bin/env bats
# The adapter's two ways of carrying its own traffic cannot be told apart.

load ../support/helpers

@test "random programs have the same effects as packets and as direct copies" {
    local mode differential=$RNIC_BUILD/tests/differential/differential
    for mode in extended packets; do
        RNIC_TRACE=$mode \
            "$RNIC_SOURCE/tests/support/on-device" "$mode" "$differential" record.c
    done
    RNIC_TRACE=packets RNIC_REFERENCE_TRACE=extended "$differential" compare.c
}
