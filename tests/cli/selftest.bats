#!/usr/bin/env bats
# `rnicctl selftest` passes on a sound device, and names the step at which a faulty one fails.

load ../support/helpers

# fails_at STEP PART [ARGUMENT...]
fails_at() {
    run -1 --separate-stderr rnicctl -j selftest rnic0 "${@:3}"
    json_is ".passed == false and
        (.steps | map(select(.result == \"failed\"))[0] | .step == \"$1\" and (.detail | contains(\"$2\")))" \
        echo "$output"
}

@test "every step passes without extensions, and nothing is left" {
    hold_daemon --no-extensions
    run -0 rnicctl selftest rnic0
    [[ ${lines[-1]} == "18 passed, 0 failed, 0 skipped" ]]
    wait_until json_is '. == []' rnicctl -j resource show
}

@test "the JSON report has what a fault report needs" {
    hold_daemon
    json_is '.passed and .system.kernel and .adapter.limits and .registers[0] and .gids[0] and .counters[0]' \
        rnicctl -j selftest rnic0
}

@test "a missing device or address is named" {
    hold_daemon
    run -1 rnicctl selftest absent
    contains "$output" absent
    fails_at address "no such GID" gid 200
}

@test "a link that is down fails at the port" {
    hold_daemon
    rnicctl fault rnic0 link down
    wait_until json_is '.[0].state == "DOWN"' rnicctl -j link show
    fails_at port "it is down"
}

@test "a PF that refuses to make regions fails at registration, with the daemon's explanation" {
    hold_daemon
    rnicctl fault rnic0 pf fail code 31
    fails_at register ibv_reg_mr
    json_is '.explanations != [] and .steps[-2].result == "passed"' echo "$output"
}

@test "a wire that loses everything fails at the first send" {
    hold_daemon
    rnicctl fault rnic0 drop 100%
    fails_at send "retry counter exceeded"
}
