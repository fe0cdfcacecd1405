#!/usr/bin/env bats
# Devices follow their interfaces: their life, their state and their addresses.

load programs

setup() {
    rnic_setup
    make_hosts
}

# link_is FILTER
link_is() {
    wait_until json_is ".[0] | $1" at a rnicctl -j link show
}

# gids_are JSON: the addresses of host a's rnic0, by index.
gids_are() {
    wait_until json_is "map({(.index | tostring): .address}) | add == $1" at a rnicctl -j gid show rnic0
}

watch_events() {
    spawn_at a events rnicctl run -- stdbuf -oL ibv_asyncwatch -d rnic0
    wait_until grep -q "async event FD" events.log
}

# saw_event NAME
saw_event() {
    wait_until grep -q "IBV_EVENT_$1" events.log
}

add_eth1() {
    configure a ip link add eth1 type veth peer name other1
    configure a ip link set other1 mtu 9000 up
    configure a ip link set eth1 mtu 9000 addrgenmode none
    configure a ip link set eth1 up
    configure a ip address add "$1" dev eth1
}

@test "links are added and deleted by name while the daemon runs" {
    start_device a
    add_eth1 198.51.100.1/24
    at a rnicctl link add second type soft netdev eth1
    contains "$(at a rnicctl run -- ibv_devices)" second
    at a rnicctl run -- ls /sys/class/infiniband/second/device/net/eth1
    serve a rping -s -a 198.51.100.1 -C 2 -V
    json_is '.[0].device == "second"' at a rnicctl -j resource show cm_id
    visit a rping -c -I 192.0.2.1 -a 198.51.100.1 -C 2 -V

    at a rnicctl link delete second
    [[ $(at a rnicctl run -- ibv_devices) != *second* ]]
    run ! at a rnicctl run -- ls /sys/class/infiniband/second
    run ! at a rnicctl run -- rping -s -a 198.51.100.1
    contains "$output" "No such device"
}

@test "a missing interface, a taken one and a taken address are refused" {
    start_device a
    run ! at a rnicctl link add second type soft netdev eth9
    contains "$output" "there is no network interface 'eth9'"
    run ! at a rnicctl link add second type soft netdev eth0
    contains "$output" "eth0 already has an RDMA device"
    add_eth1 192.0.2.1/32
    run ! at a rnicctl link add second type soft netdev eth1
    contains "$output" "192.0.2.1 of eth1 already belongs to the RDMA device on eth0"
    json_is 'length == 1' at a rnicctl -j link show
}

@test "an address that two devices come to share stays with the first until that lets go" {
    start_device a
    add_eth1 198.51.100.1/24
    at a rnicctl link add second type soft netdev eth1
    configure a ip address add 192.0.2.1/32 dev eth1
    configure a ip address add 203.0.113.1/32 dev eth1
    wait_until gid_at a 203.0.113.1
    local holders='map(select(.address == "192.0.2.1").device)'
    json_is "$holders == [\"rnic0\"]" at a rnicctl -j gid show
    at a rnicctl link delete rnic0
    wait_until json_is "$holders == [\"second\"]" at a rnicctl -j gid show
}

@test "deleting the interface ends its device, and its programs hear of it" {
    start_device a
    watch_events
    serve a rping -s -a 192.0.2.1
    configure a ip link delete eth0
    saw_event DEVICE_FATAL
    wait_until grep -q "detected device removal" server.log
    wait_until json_is '. == []' at a rnicctl -j dev show
}

@test "the port's states follow the interface, with events, and each fall is counted" {
    start_device a
    watch_events
    configure b ip link set eth0 down
    link_is '.state == "DOWN" and .physical_state == "POLLING" and .link_downed == 1'
    saw_event PORT_ERR
    configure a ip link set eth0 down
    link_is '.state == "DOWN" and .physical_state == "DISABLED" and .link_downed == 1'
    configure b ip link set eth0 up
    configure a ip link set eth0 up
    link_is '.state == "ACTIVE" and .physical_state == "LINK_UP"'
    saw_event PORT_ACTIVE
    contains "$(at a rnicctl run -- ibv_devinfo)" PORT_ACTIVE
}

@test "falls that come and go while the daemon is busy are all counted" {
    start_device a
    local daemon
    daemon=$(at a rnicctl -j status | jq -e .pid)
    kill -STOP "$daemon"
    for _ in 1 2 3; do
        configure a ip link set eth0 down
        configure a ip link set eth0 up
    done
    kill -CONT "$daemon"
    link_is '.state == "ACTIVE" and .link_downed == 3'
}

@test "the daemon catches up after more notices than its socket holds" {
    start_device a
    add_eth1 198.51.100.1/24
    local daemon
    daemon=$(at a rnicctl -j status | jq -e .pid)
    kill -STOP "$daemon"
    seq -f 'link set eth1 mtu %g' 2000 5000 | configure a ip -batch -
    configure a ip address add 192.0.2.7/24 dev eth0
    kill -CONT "$daemon"
    wait_until gid_at a 192.0.2.7
}

@test "the path MTU is the largest that fits the interface" {
    start_device a
    link_is '.path_mtu == 4096'
    configure a ip link set eth0 mtu 1500
    link_is '.mtu == 1500 and .path_mtu == 1024'
    contains "$(at a rnicctl run -- ibv_devinfo | grep active_mtu)" 1024
}

@test "GIDs follow addresses, never move, and have the same indexes after a restart" {
    start_device a
    watch_events
    gids_are '{"0": "192.0.2.1", "1": "2001:db8::1"}'
    configure a ip address add 198.51.100.1/24 dev eth0
    gids_are '{"0": "192.0.2.1", "1": "2001:db8::1", "2": "198.51.100.1"}'
    saw_event GID_CHANGE
    configure a ip address delete 192.0.2.1/24 dev eth0
    gids_are '{"1": "2001:db8::1", "2": "198.51.100.1"}'
    configure a ip address add 192.0.2.1/24 dev eth0
    gids_are '{"0": "192.0.2.1", "1": "2001:db8::1", "2": "198.51.100.1"}'
    wait_until at a rnicctl run -- grep -qx eth0 /sys/class/infiniband/rnic0/ports/1/gid_attrs/ndevs/2

    configure a ip address delete 198.51.100.1/24 dev eth0
    at a rnicctl link delete rnic0
    at a rnicctl link add rnic0 type soft netdev eth0
    gids_are '{"0": "192.0.2.1", "1": "2001:db8::1"}'
}

@test "addresses beyond the table are left out, and come in when there is room" {
    start_device a
    seq -f 'address add 198.51.100.%g/32 dev eth0' 15 | configure a ip -batch -
    wait_until json_is 'length == 16' at a rnicctl -j gid show
    configure a ip address delete 2001:db8::1/64 dev eth0
    wait_until json_is 'map(select(.address | startswith("198."))) | length == 15' at a rnicctl -j gid show
}

@test "each GID of the host-local device carries traffic" {
    spawn_at a device-a rnicctl run -- "${HOLD[@]}"
    gids_are '{"0": "127.0.0.1", "1": "192.0.2.1", "2": "::1", "3": "2001:db8::1"}'
    local index
    for index in 0 1 2 3; do
        at a rnicctl run -- bytecheck --pair --events -g "$index" -n 3
    done
}

@test "traffic between two GIDs of one device never reaches the wire" {
    configure a ip address add 198.51.100.1/24 dev eth0
    start_device a
    serve a rping -s -a 198.51.100.1 -C 5 -V
    visit a rping -c -I 192.0.2.1 -a 198.51.100.1 -C 5 -V
    counters_are a '.rx_write_requests == 5 and .sent_pkts == 0'
}

@test "counters are exact past 32 bits with eight queue pairs at work" {
    start_device a
    local DEADLINE=$((5 * DEADLINE)) writes=(ib_write_bw -R -F -q 8 -n 70 -s 8388608)
    serve a "${writes[@]}"
    visit a "${writes[@]}" 192.0.2.1
    counters_are a ".rx_write_requests == 560 and (.rx_bytes / 8388608 | floor) == 560"
}

@test "a device restricted to one namespace is neither seen nor used from another" {
    spawn_at a daemon rnicd
    link_is '.state == "ACTIVE"'
    contains "$(at b rnicctl run -- ibv_devices)" rnic0
    at a rnicctl dev set rnic0 netns self
    [[ $(at b rnicctl run -- ibv_devices) != *rnic0* ]]
    serve a rping -s -C 1
    run ! at b rnicctl run -- rping -c -a 127.0.0.1 -C 1
    visit a rping -c -a 127.0.0.1 -C 1
}
