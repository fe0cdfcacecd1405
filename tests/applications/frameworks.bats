#!/usr/bin/env bats
# libfabric, UCX, and NCCL's way of loading libibverbs.

load application

# fabric_pingpong ENDPOINT BYTES [RUN OPTION...]
fabric_pingpong() {
    local command=(fi_pingpong -p verbs -e "$1" -S "$2" -I 5 -c)
    need fi_pingpong
    start_default_device "${@:3}"
    tcp_pair 47592 "${command[@]}" --- "${command[@]}" "$ADDRESS"
    carried $((2 * 5 * $2))
}

@test "libfabric checks data on message endpoints" {
    fabric_pingpong msg 65536
}

@test "libfabric checks data on reliable-datagram endpoints" {
    fabric_pingpong rdm 1048576
}

@test "libfabric does so without extensions" {
    fabric_pingpong rdm 1048576 --no-extensions
}

@test "libfabric checks data on datagram endpoints" {
    fabric_pingpong dgram 1024
}

# ucx_perftest_pair OPTION...
ucx_perftest_pair() {
    need ucx_perftest
    tcp_pair 13337 ucx_perftest --- ucx_perftest "$ADDRESS" -n 20 -w 2 "$@"
    contains "$(<client.log)" Final:
}

@test "UCX runs on rc_verbs" {
    start_default_device
    ucx_perftest_pair -d rnic0:1 -x rc_verbs -t am_lat -s 64
    ucx_perftest_pair -d rnic0:1 -x rc_verbs -t put_bw -D zcopy -s 65536
    counters_are a '.rx_write_requests >= 20'
    carried $((20 * 65536))
}

@test "UCX runs on ud_verbs" {
    start_default_device
    ucx_perftest_pair -d rnic0:1 -x ud_verbs -t am_lat -D bcopy -s 1024
    carried $((2 * 20 * 1024))
}

@test "UCX matches tags over its RC transport" {
    start_default_device
    UCX_TLS=rc ucx_perftest_pair -t tag_bw -s 262144
    carried $((20 * 262144))
}

@test "a program that uses dlopen and dlvsym moves data, by either name of the library" {
    start_default_device
    local name
    for name in libibverbs.so libibverbs.so.1; do
        job late-binding "$name"
        [[ $(<job.log) == "rnic0: RoCE v2" ]]
    done
    carried $((2 << 20))
}
