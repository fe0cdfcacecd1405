# Stock programs on a function that rnicd drives through kernel VFIO, with no extensions.

load link

setup_file() {
    start_shared_link
}

teardown_file() {
    stop_shared_link
}

@test "the function is listed, with the synthetic interface's address" {
    json_is ".[0] | .bus == \"$BUS\" and .extensions == false" rnicctl -j dev show mana0
    run -0 rnicctl run -- ibv_devinfo -v -d mana0
    contains "$output" PORT_ACTIVE
    contains "$output" 198.51.100.1
}

@test "rnicctl selftest passes every step" {
    json_is '.function.in_use and (.steps | length == 19 and all(.result == "passed"))' \
        rnicctl -j selftest mana0
}

@test "ibv_rc_pingpong runs, with interrupts" {
    rnic_pair ibv_rc_pingpong -g 0 -c -e -n 100
    grep -q "^100 iters in" client.log
    run ! grep "invalid data" server.log client.log
}

@test "perftest sends, writes and reads" {
    for verb in send write read; do
        rnic_pair "ib_${verb}_bw" -x 0 -F -n 20
        grep -Eq '^ *65536[[:space:]]+20[[:space:]]' client.log
    done
}

@test "every byte arrives, and the memory is unpinned afterwards" {
    before=$(pinned_pages)
    rnicctl run -- bytecheck --pair --events --rounds 10
    wait_until pinned_pages_are -eq "$before"
}
