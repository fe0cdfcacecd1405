#!/usr/bin/env bats
# Connections between two hosts, each with a daemon of its own.

load programs

setup() {
    rnic_setup
    make_hosts
    start_device a
    start_device b
}

# pings SERVER_ADDRESS [ADDRESS_FOR_CLIENT]
pings() {
    serve a rping -s -a "$1" -C 10 -S 20000 -V
    visit b rping -c -a "${2:-$1}" -C 10 -S 20000 -V
}

endless_pings() {
    serve a rping -s -a 192.0.2.1
    spawn_at b client rnicctl run -- rping -c -a 192.0.2.1
    wait_until counters_are b '.rx_write_requests > 0'
}

@test "rping works over IPv4, IPv6 and link-local addresses" {
    pings 0.0.0.0 192.0.2.1
    pings 2001:db8::1
    configure a ip address add fe80::1/64 dev eth0 nodad
    configure b ip address add fe80::2/64 dev eth0 nodad
    wait_until gid_at a fe80::1
    wait_until gid_at b fe80::2
    pings :: fe80::1%eth0
    counters_are b '.rx_read_requests >= 30 and .rx_write_requests >= 30'
}

@test "rping works through a gateway" {
    configure a ip address add 198.51.100.1/32 dev eth0
    configure b ip route add default via 192.0.2.1
    wait_until gid_at a 198.51.100.1
    pings 198.51.100.1
}

@test "udaddy finds a service on the other host" {
    serve a udaddy -C 5
    visit b udaddy -C 5 -s 192.0.2.1
}

@test "a lost request is sent again, and duplicates make no second connection" {
    serve a rping -s -C 10 -V
    at a rnicctl fault rnic0 duplicate 100%
    at b rnicctl fault rnic0 drop 100%
    spawn_at b client rnicctl run -- rping -c -a 192.0.2.1 -C 10 -V
    wait_until counters_are b '.faults_injected > 0'
    at b rnicctl fault rnic0 drop 0% duplicate 100%
    finish client
    finish server
    json_is '.[0].cm | .cm_retries > 0 and .cm_duplicates > 0' at b rnicctl -j stats
    json_is '.[0].cm.cm_duplicates > 0' at a rnicctl -j stats
}

@test "a port with no listener is rejected, and the monitor shows it" {
    spawn_at b monitor rnicctl -j monitor
    wait_until grep -q watching monitor.log
    run ! at b rnicctl run -- rping -c -a 192.0.2.1
    contains "$output" "RDMA_CM_EVENT_REJECTED, error 8"
    wait_until grep -q rejected monitor.log
    json_is '.change == "rejected" and .destination == "192.0.2.1:7174"' grep rejected monitor.log
}

@test "an address with no host or no route is an address error" {
    local address
    for address in 192.0.2.99 203.0.113.1; do
        run ! at b rnicctl run -- rping -c -a "$address"
        contains "$output" RDMA_CM_EVENT_ADDR_ERROR
    done
}

@test "both ends of a connection are listed, and the peer of a killed program is disconnected" {
    endless_pings
    json_is 'map(.state) | sort == ["established", "listening"]' at a rnicctl -j resource show cm_id
    json_is '.[0] | .destination == "192.0.2.1:7174" and .qp > 1' at b rnicctl -j resource show cm_id
    kill -KILL "$(at b rnicctl -j resource show cm_id | jq -e '.[0].pid')"
    wait_until grep -q "server DISCONNECT EVENT" server.log
}

@test "deleting a device tells its program, and disconnects the peer" {
    endless_pings
    at b rnicctl link delete rnic0
    wait_until grep -q "server DISCONNECT EVENT" server.log
    wait_until json_is '. == []' at b rnicctl -j resource show
}

@test "a program hears of its daemon's death as the removal of its device" {
    serve a rping -s -a 192.0.2.1
    kill -KILL "$(at a rnicctl -j status | jq -e .pid)"
    wait_until grep -q "detected device removal" server.log
}
