#!/usr/bin/env bats
# A request that the network will not carry fails, and `rnicctl explain` says why.

load routed

prepare() {
    need ibv_rc_pingpong nft
    make_routed_hosts
    configure a ip address add 192.0.2.3/25 dev eth0 # for the programs to meet at
    start_device a
    start_device b
}

# rule HOST HOOK RULE: for the RoCE packets that pass there.
rule() {
    configure "$1" nft "flush ruleset; table inet trouble { chain $2 {
        type filter hook $2 priority 0; udp dport 4791 $3; }; }"
}

# send_from_b 4|6 [SERVER OPTION...] [-- CLIENT OPTION...]: a ping-pong whose first send fails.
send_from_b() {
    local prefix=192.0.2.1 server=()
    [[ $1 == 4 ]] || prefix=2001:db8::
    shift
    while (($#)) && [[ $1 != -- ]]; do
        server+=("$1")
        shift
    done
    spawn_at a server rnicctl run -- ibv_rc_pingpong -e -g "$(gid_at a $prefix)" "${server[@]}"
    wait_until is_listening 18515 "$(pid_of server)"
    run -1 at b rnicctl run -- ibv_rc_pingpong -e -g "$(gid_at b $prefix)" "${@:2}" 192.0.2.3
    kill -KILL -- "-$(pid_of server)" 2>/dev/null || true
    finish server || true
}

# explains HOST TEXT
explains() {
    wait_until explanation_has "$@"
}

explanation_has() {
    contains "$(at "$1" rnicctl explain | tr -s ' \n' ' ')" "$2"
}

@test "a path MTU that differs between the ends is named at both" {
    prepare
    send_from_b 4 -m 512 -- -m 1024
    explains a "a packet carried 1024 bytes, and this queue pair's path_mtu is 512"
    explains b "its path_mtu is not 1024"
    send_from_b 4 -m 1024 -- -m 256
    explains a "a packet carried 256 bytes, and this queue pair's path_mtu is 1024"
}

@test "a smaller MTU on the way is named" {
    prepare
    configure a ip link set eth0 mtu 9000
    configure b ip link set eth0 mtu 9000
    configure router ip link set to-b mtu 9000
    wait_until json_is '.[0].path_mtu == 4096' at b rnicctl -j link show
    wait_until json_is '.[0].path_mtu == 4096' at a rnicctl -j link show
    send_from_b 4 -m 2048 -- -m 2048
    explains b "has an MTU of 1500, too small for path_mtu 2048"
    send_from_b 6 -m 4096 -- -m 4096
    explains b "has an MTU of 1500, too small for path_mtu 4096"
}

@test "a time to live that runs out is named, with the router" {
    prepare
    configure b ip route add 192.0.2.1 via 192.0.2.130 hoplimit 1
    configure b ip route add 2001:db8::1 via 2001:db8::1:2 hoplimit 1
    send_from_b 4
    explains b "time to live ran out at 192.0.2.130"
    send_from_b 6
    explains b "time to live ran out at 2001:db8::1:2"
}

@test "a closed port is named" {
    prepare
    rule a input reject
    send_from_b 4
    explains b "192.0.2.1 reports that UDP port 4791 is closed"
    send_from_b 6
    explains b "2001:db8::1 reports that UDP port 4791 is closed"
    counters_are b '.rx_icmp_errors > 0'
}

@test "an unreachable host is named, also when the adapter sends the packets" {
    prepare
    rule router forward 'reject with icmpx type host-unreachable'
    send_from_b 4
    explains b "192.0.2.130 reports that the host is unreachable"
    at b rnicctl fault rnic0 delay 100% delay-time 1us
    send_from_b 6
    explains b "2001:db8::1:2 reports that the host is unreachable"
}

@test "with no word from the network, silence is all that is reported" {
    prepare
    rule router forward drop
    send_from_b 4
    explains b "the peer has never been heard from"
}
