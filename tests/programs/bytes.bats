#!/usr/bin/env bats
# Every byte arrives, in both completion modes, and the counters agree.

load ../support/helpers

check() {
    rnicctl run -- timeout "$((4 * DEADLINE))" bytecheck --pair "$@"
}

check_transfers() {
    check --rounds 100
    check --rounds 100 --events --qps 5 --depth 16 --max-size 20K --segments 8 --mtu 256
    check --rounds 20 --late-receives
    check --rounds 4 --max-size 8M --depth 2
}

check_kinds_of_memory() {
    local kind
    for kind in heap stack static anonymous shared file private-file huge; do
        check --memory "$kind" --rounds 10 --sweep
    done
}

counter() {
    rnicctl -j stats rnic0 | jq -e ".[0].$1"
}

# A region of 1 GiB that starts inside a page has 262,145 pages: 520 messages on each side.
check_gibibyte() {
    local before
    before=$(counter driver.pf_region_messages)
    check --region 1G --sweep --rounds 20 --memory anonymous
    local messages=$(($(counter driver.pf_region_messages) - before))
    ((messages >= 2 * 520 && messages < 2 * 520 + 30)) || fail "$messages messages"
}

check_counters() {
    check --rounds 50 --qps 8 --depth 16 --max-size 64K >tallies.json
    local field
    for field in bytes messages; do
        local total
        total=$(jq -s "[.[][] | objects | .$field] | add" tallies.json)
        json_is ".[0].port | .sent_$field == $total and .rcvd_$field == $total" rnicctl -j stats rnic0
    done
}

@test "random transfers are exact" {
    check_transfers
    check --rounds 100 --inline 200 --max-size 1K --operations send,write-imm,send-inv,fetch-add,compare-swap
}

@test "random transfers are exact without extensions" {
    hold_daemon --no-extensions
    check_transfers
}

@test "every kind of memory can be registered" {
    check_kinds_of_memory
}

@test "every kind of memory can be registered without extensions" {
    hold_daemon --no-extensions
    check_kinds_of_memory
}

@test "every byte of a 1 GiB region in 4 KiB pages is reached" {
    hold_daemon --max-page-size 4K
    check_gibibyte
}

@test "every byte of a 1 GiB region in 4 KiB pages is reached without extensions" {
    hold_daemon --max-page-size 4K --no-extensions
    check_gibibyte
}

@test "the counters equal the traffic of concurrent queue pairs" {
    hold_daemon
    check_counters
}

@test "byte counters go on past 32 bits" {
    hold_daemon
    need ib_write_bw
    rnic_pair ib_write_bw -F -s 1048576 -n 4100
    json_is '.[0].port.sent_bytes == 4100 * 1048576' rnicctl -j stats rnic0
}
