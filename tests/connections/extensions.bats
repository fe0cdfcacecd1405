#!/usr/bin/env bats
# Stock programs use XRC and multicast, on one host and between two, and operators can see that.

load programs

two_devices() {
    make_hosts
    start_device a
    start_device b
}

has_member() {
    json_is "any(.groups | index(\"$2\"))" at "$1" rnicctl -j resource show qp
}

@test "ibv_xsrq_pingpong and perftest run XRC between two hosts, and tshark decodes it" {
    need ibv_xsrq_pingpong ib_write_bw ib_read_lat tshark
    two_devices
    spawn_at a capture rnicctl capture rnic0 -w packets.pcap
    wait_until grep -q capturing capture.log
    across 4 -g ibv_xsrq_pingpong -e -n 20 -s 10000
    across 6 -x ib_write_bw -c XRC -n 20 -s 4096 -F
    across 4 -x ib_read_lat -c XRC -n 5 -e -F
    kill -INT "$(pid_of capture)"
    finish capture
    tshark -r packets.pcap --disable-protocol rpcordma -T fields -e infiniband.bth.opcode \
        -e _ws.malformed | sort -u >opcodes.tsv
    [[ $(paste -sd '' opcodes.tsv) == $'160\t161\t162\t170\t172\t176\t177\t' ]]
}

@test "rdma_cm connects an XRC sender to an XRC receiver on another host" {
    two_devices
    serve a rdma_xserver -c x
    visit b rdma_xclient -s 192.0.2.1 -c x
    grep -q "end 0" server.log
    counters_are a '.rcvd_messages >= 1'
}

@test "XRC requests for two programs' queues are carried out once and in order, whatever is lost" {
    hold_daemon
    rnicctl fault rnic0 drop 3% duplicate 3% reorder 3%
    rnicctl run -- "$RNIC_BUILD/tests/verbs-extended" a_stream_of_requests_for_both_queues
    json_is '.[0].port | .faults_injected > 0 and .xrc_srq_switches > 0 and .duplicate_request > 0' \
        rnicctl -j stats
}

@test "mckey sends to a group of either family that another host has joined" {
    need mckey
    two_devices
    spawn_at a four rnicctl run -- mckey -m 239.1.2.3 -b 192.0.2.1 -C 10
    spawn_at a six rnicctl run -- mckey -m ff0e::1234 -b 2001:db8::1 -C 10
    wait_until has_member a 239.1.2.3
    wait_until has_member a ff0e::1234
    contains "$(at a ip maddress show dev eth0)" 239.1.2.3
    contains "$(at a rnicctl -d resource show qp)" ff0e::1234
    spawn_at b sender rnicctl run -- mckey -s -m ff0e::1234 -b 2001:db8::2 -C 10
    at b rnicctl run -- mckey -s -o -m 239.1.2.3 -b 192.0.2.2 -C 10
    finish sender
    finish four
    finish six
    counters_are a '.multicast_rcv_packets == 20'
    counters_are b '.multicast_xmit_packets == 20'
    [[ $(at a ip maddress show dev eth0) != *239.1.2.3* ]]
}

@test "flushes and atomic writes pass between two hosts that rdma_cm has connected" {
    two_devices
    serve a "$RNIC_BUILD/tests/connections/flush-peer" 7471
    visit b "$RNIC_BUILD/tests/connections/flush-peer" 7471 192.0.2.1
    counters_are a '.rx_flush_requests == 100 and .rx_atomic_requests == 100'
}
