#!/usr/bin/env bats
# RDMA between two hosts with a router between them.

load routed

# allow_only HOST TTL IPV6-HOP-LIMIT: the router drops the host's RoCE packets that have another.
allow_only() {
    configure router nft -f - <<END
table inet hops {
    chain $1 {
        type filter hook prerouting priority 0
        iifname to-$1 udp dport 4791 ip ttl != $2 counter drop
        iifname to-$1 udp dport 4791 ip6 hoplimit != $3 counter drop
    }
}
END
}

# ping_pongs KIND...: the stock programs ask for a hop limit of 1.
ping_pongs() {
    local family kind
    for family in 4 6; do
        for kind in "$@"; do
            across $family -g "ibv_${kind}_pingpong" -e -c -n 20 -s 1000
        done
    done
}

# rping_to ADDRESS: a server on a and its client on b.
rping_to() {
    spawn_at a server rnicctl run -- rping -s -a "$1" -C 3 -V
    wait_until json_is 'any(.state == "listening")' at a rnicctl -j resource show cm_id
    spawn_at b client rnicctl run -- rping -c -a "$1" -C 3 -V
    finish client
    finish server
}

@test "the stock ping-pongs cross a router" {
    need ibv_rc_pingpong
    make_routed_hosts
    start_device a
    start_device b
    ping_pongs rc uc ud srq
}

@test "packets have the route's hop limit, or else the host's or the interface's" {
    need ibv_rc_pingpong rping nft
    make_routed_hosts
    configure a ip route change 0.0.0.0/0 via 192.0.2.2 hoplimit 11
    configure a ip route change ::/0 via 2001:db8::2 hoplimit 12
    configure b sysctl -q net.ipv4.ip_default_ttl=13 net.ipv6.conf.eth0.hop_limit=14
    allow_only a 11 12
    allow_only b 13 14
    start_device a
    start_device b
    ping_pongs rc ud
    rping_to 192.0.2.1
    rping_to 2001:db8::1
    json_is '[.. | .counter? | objects | .packets] == [0, 0, 0, 0]' \
        configure router nft -j list ruleset
}

@test "a device without extensions crosses a router" {
    need ibv_rc_pingpong
    make_routed_hosts
    start_device a --no-extensions
    start_device b --no-extensions
    ping_pongs rc
}
