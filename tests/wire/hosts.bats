#!/usr/bin/env bats
# RDMA between two network namespaces, by programs and daemons that have no privilege.

load hosts

connect_hosts() {
    make_hosts "$@"
    start_device a
    start_device b
}

# all_arrived_whole HOST...
all_arrived_whole() {
    local host
    for host in "$@"; do
        counters_are "$host" '.rcvd_pkts > 0 and .rx_icrc_encapsulated + .rx_malformed == 0'
    done
}

stock_programs_pass() {
    need ibv_rc_pingpong ib_write_bw
    connect_hosts
    local name
    for name in rc uc ud; do
        across "$1" -g "ibv_${name}_pingpong" -e -c -n 100
    done
    for name in send_bw write_bw read_bw atomic_bw; do
        across "$1" -x "ib_$name" -F -u 18 -n 100
    done
    all_arrived_whole a b
}

# lose PERCENT: both hosts drop that many of the packets that arrive, one by one.
lose() {
    need nft ethtool
    local host
    for host in a b; do
        configure $host ethtool -K eth0 tx-udp-segmentation off >/dev/null
        configure $host nft -f - <<END
table inet loss {
    chain input {
        type filter hook input priority 0
        udp dport 4791 numgen random mod 100 < $1 counter drop
    }
}
END
    done
}

every_byte_survives_loss() {
    connect_hosts
    lose "$1"
    local family host
    for family in 4 6; do
        exchange_across $family --rounds 20 --qps 3 --mtu 1024 --max-size 128K \
            --operations send,send-imm,write,write-imm,read,send-inv,fetch-add,compare-swap
    done
    for host in a b; do
        json_is '[.. | .counter? | objects][0].packets > 0' configure $host nft -j list ruleset
        counters_are $host '.rcvd_seq_err > 0'
    done
    all_arrived_whole a b
}

@test "ping-pong and perftest pass over IPv4" {
    stock_programs_pass 4
}

@test "ping-pong and perftest pass over IPv6" {
    stock_programs_pass 6
}

@test "every byte is right with 1% of packets dropped" {
    every_byte_survives_loss 1
}

@test "every byte is right with 5% of packets dropped" {
    every_byte_survives_loss 5
}

@test "every byte is right with 10% of packets dropped" {
    every_byte_survives_loss 10
}

@test "every byte is right at each path MTU, between a device with extensions and one without" {
    make_hosts
    start_device a --no-extensions
    start_device b
    local mtu
    for mtu in 256 512 1024 2048 4096; do
        exchange_across 4 --rounds 5 --mtu $mtu
    done
    # A late receive may still be in time, so go on until one was not.
    for _ in {1..20}; do
        exchange_across 4 --rounds 20 --max-size 4K --late-receives
        ! counters_are b '.rcvd_rnr_err > 0' || break
    done
    counters_are b '.rcvd_rnr_err > 0'
    all_arrived_whole b
}

@test "packets that the kernel joins on arrival are taken apart" {
    need ethtool
    connect_hosts 1500
    local host
    for host in a b; do
        configure $host ethtool -K eth0 tx-udp-segmentation off tso off gro on >/dev/null
    done
    exchange_across 4 --rounds 20
    exchange_across 6 --rounds 20
    all_arrived_whole a b
}

@test "a link cannot be added while the port is taken, but the default device needs no port" {
    need socat
    make_hosts
    spawn_at a squatter socat -u UDP4-RECV:4791,bind=192.0.2.1 -
    wait_until at a grep -q :12B7 /proc/net/udp
    run -1 at a rnicctl run -- rnicctl link add wired type soft netdev eth0
    contains "$output" 4791
    at a rnicctl run -- bytecheck --pair --events --rounds 2
}
