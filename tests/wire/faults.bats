#!/usr/bin/env bats
# Faults set with `rnicctl fault` happen, are counted, and spoil no byte.

load hosts

# exchange ACK-TIMEOUT
exchange() {
    rnicctl run -- bytecheck --pair --events --rounds 10 --qps 2 --mtu 1024 --max-size 64K \
        --ack-timeout "$1" \
        --operations send,send-imm,write,write-imm,read,send-inv,fetch-add,compare-swap
}

# survives FILTER FAULT...: the filter is true of the port's counters afterwards.
survives() {
    hold_daemon
    rnicctl fault rnic0 "${@:2}"
    exchange 18
    json_is ".[0].port | .faults_injected > 0 and $1" rnicctl -j stats
}

@test "dropped packets are sent again" {
    survives '.rcvd_seq_err > 0' drop 5%
}

@test "duplicated requests are carried out once" {
    survives '.duplicate_request > 0' duplicate 10%
}

@test "reordered packets are put right" {
    survives '.out_of_seq_request > 0' reorder 5%
}

@test "delayed packets are put right" {
    survives '.out_of_seq_request > 0' delay 5% delay-time 2ms
}

@test "every corrupted packet is noticed" {
    survives '.rx_icrc_encapsulated > 0' corrupt 5%
    wait_until json_is '.[0].port | .rx_icrc_encapsulated + .rx_malformed == .faults_injected' \
        rnicctl -j stats
}

@test "all faults at once on both of two hosts spoil no byte" {
    make_hosts
    local host
    for host in a b; do
        start_device $host
        at $host rnicctl fault rnic0 drop 2% duplicate 2% reorder 2% corrupt 2% delay 2%
    done
    exchange_across 6 --rounds 20 --qps 4 --mtu 1024 --max-size 64K
    counters_are a '.rx_icrc_encapsulated > 0 and .duplicate_request > 0'
}

@test "losing every packet exceeds the retries, and clearing the fault mends the device" {
    hold_daemon
    rnicctl fault rnic0 drop 100%
    run ! exchange 12
    json_is '.[0].port | .retry_exceeded_err > 0 and .rcvd_pkts == 0' rnicctl -j stats
    rnicctl fault rnic0 clear
    exchange 18
}

@test "a link that is taken down shows it, carries nothing, and comes back when cleared" {
    hold_daemon
    rnicctl fault rnic0 link down
    wait_until json_is '.[0] | .state == "DOWN" and .link_downed == 1' rnicctl -j link show
    run ! exchange 12
    rnicctl fault rnic0 clear
    wait_until json_is '.[0].state == "ACTIVE"' rnicctl -j link show
    exchange 18
}

@test "a seed picks the same packets every time" {
    need ibv_ud_pingpong
    hold_daemon
    local seed counts=() total=0 now
    for seed in 7 7 8; do
        rnicctl fault rnic0 delay 30% delay-time 10us seed $seed
        rnic_pair ibv_ud_pingpong -g 0 -e -n 100
        now=$(rnicctl -j stats | jq '.[0].port.faults_injected')
        counts+=($((now - total)))
        total=$now
    done
    ((counts[0] == counts[1] && counts[1] != counts[2])) || fail "delayed: ${counts[*]}"
}
