#!/usr/bin/env bats
# A router that marks packets, and one that has too little room for them.

load routed

# counted NAME: the packets of the router's counter with that name.
counted() {
    configure router nft -j list counter inet watch "$1" | jq -e '.nftables[1].counter.packets'
}

watch_ecn() { # [RULE...]
    need nft
    make_routed_hosts
    configure router nft -f - <<END
table inet watch {
    counter capable {}
    chain forward {
        type filter hook forward priority 0
        udp dport 4791 ip ecn != not-ect counter name capable
        udp dport 4791 ip6 ecn != not-ect counter name capable
        $(printf '%s\n' "$@")
    }
}
END
    start_device a
    start_device b
}

mark_some() {
    ((EUID == 0)) || cannot_run "only root may have nftables change a packet"
    export AS_ROOT=1
    watch_ecn 'ip ecn ect0 numgen inc mod 20 == 0 ip ecn set ce' \
        'ip6 ecn ect0 numgen inc mod 20 == 0 ip6 ecn set ce'
}

notifications_flow() {
    local host
    exchange_across 4 --rounds 10 --max-size 64K
    exchange_across 6 --rounds 10 --max-size 64K
    for host in a b; do
        counters_are $host '.np_ecn_marked_roce_packets >= .np_cnp_sent and .np_cnp_sent > 0'
        counters_are $host '.rp_cnp_handled > 0 and .rx_icrc_encapsulated + .rx_malformed == 0'
    done
}

@test "marks are answered with notifications, and every byte is right" {
    mark_some
    notifications_flow
}

@test "the same holds for packets that pass through the adapters" {
    mark_some
    at a rnicctl fault rnic0 delay 100% delay-time 1us
    at b rnicctl fault rnic0 delay 100% delay-time 1us
    notifications_flow
}

@test "only RC, which can slow down, claims ECN" {
    need ibv_rc_pingpong
    watch_ecn
    across 4 -g ibv_ud_pingpong -e -n 20 -s 1000
    across 6 -g ibv_uc_pingpong -e -n 20
    (($(counted capable) == 0))
    across 4 -g ibv_rc_pingpong -e -n 20
    (($(counted capable) > 0))
    counters_are a '.np_cnp_sent == 0'
}

@test "every byte passes a bottleneck that drops what it has no room for" {
    need tc
    make_routed_hosts
    configure router tc qdisc add dev to-a root tbf rate 200mbit burst 32k limit 32k
    start_device a
    start_device b
    exchange_across 4 --rounds 5 --qps 4 --max-size 512K
    json_is '.[0].drops > 0' configure router tc -s -j qdisc show dev to-a
}
