#!/usr/bin/env bats
# The programs that come with librdmacm.

load application

@test "rping validates its reads and writes" {
    start_default_device
    serve a rping -s -C 20 -S 4096 -V
    visit a rping -c -a "$ADDRESS" -C 20 -S 4096 -V
    counters_are a '.rx_read_requests >= 20 and .rx_write_requests >= 20'
}

@test "rping runs without extensions, over IPv6, with a queue pair of its own" {
    start_default_device --no-extensions
    serve a rping -s -a :: -C 20 -S 4096 -V -q
    visit a rping -c -a 2001:db8::1 -C 20 -S 4096 -V -q
    carried $((2 * 20 * 4000))
}

@test "ucmatose makes eight connections and migrates them" {
    start_default_device
    serve a ucmatose -c 8 -C 10 -S 1000 -m
    visit a ucmatose -c 8 -C 10 -S 1000 -m -s "$ADDRESS"
    carried $((2 * 8 * 10 * 1000))
}

@test "udaddy finds a datagram service" {
    start_default_device
    serve a udaddy -c 2 -C 10 -S 1000
    visit a udaddy -c 2 -C 10 -S 1000 -s "$ADDRESS"
    carried $((2 * 2 * 10 * 1000))
}

@test "rdma_server and rdma_client use synchronous endpoints" {
    start_default_device
    serve a rdma_server
    visit a rdma_client -s "$ADDRESS"
    contains "$(<client.log)" "end 0"
    carried 32
}

@test "rstream verifies a stream over rsockets" {
    start_default_device
    serve a rstream -T verify -T blocking -S 16384 -C 20 -I 1
    visit a rstream -T verify -T blocking -S 16384 -C 20 -I 1 -s "$ADDRESS"
    carried $((2 * 20 * 16384))
}
