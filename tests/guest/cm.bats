# Our connection manager talks to Linux's, over rxe and over stock mana_ib on our model.

load lab/guest

RXE4=192.0.2.1 OURS4=192.0.2.254 RXE6=2001:db8::1 OURS6=2001:db8::fe
MANA=198.51.100.1 OURS_BY_MANA=198.51.100.254

# interface_with MAC
interface_with() {
    ip -j link | jq -er --arg mac "$1" '.[] | select(.address == $mac).ifname'
}

# has_gid DEVICE PATTERN
has_gid() {
    grep -qs "$2" /sys/class/infiniband/"$1"/ports/1/gids/{0..9}
}

setup_file() {
    modprobe -a virtio_net rdma_rxe rdma_ucm ib_uverbs
    ip link set "$(interface_with 02:00:00:00:00:02)" name wire addrgenmode none up
    ip address add $RXE4/24 dev wire
    ip address add $RXE6/64 dev wire nodad
    # Without a link-local address Linux cannot solicit the neighbours that rdma_cm asks for.
    ip address add fe80::1/64 dev wire nodad
    rdma link add rxe0 type rxe netdev wire
    wait_until has_gid rxe0 '^2001.*0001'
    # rping allows only two seconds to find a neighbour.
    wait_until ping -c 1 -W 1 $OURS4
    wait_until ping -c 1 -W 1 $OURS6
    wait_until json_is '.[0].state == "ACTIVE"' on_host rnicctl -j link show
}

teardown() {
    rnic_teardown
    on_host lose_nothing
    on_host stop
}

kernel_listens() {
    rdma resource show cm_id | grep -q LISTEN
}

# pings_both_ways KERNEL_ADDRESS OUR_ADDRESS COUNT
pings_both_ways() {
    local ping=(rping -V -S 3000 -C "$3" -a)
    on_host serve "${ping[@]}" "$2" -s
    timeout "$DEADLINE" "${ping[@]}" "$2" -c
    on_host succeeds

    spawn server "${ping[@]}" "$1" -s
    wait_until kernel_listens
    on_host start "${ping[@]}" "$1" -c
    on_host succeeds
    finish server
}

@test "rping validates in both directions with rxe, over IPv4 and IPv6" {
    pings_both_ways $RXE4 $OURS4 20
    pings_both_ways $RXE6 $OURS6 20
    json_is '.[0].port.rx_write_requests >= 40' on_host rnicctl -j stats
}

@test "rping validates in both directions with stock mana_ib" {
    modprobe -a mana mana_ib
    wait_until interface_with 02:00:00:00:00:01
    ip link set "$(interface_with 02:00:00:00:00:01)" name mana up
    ip address add $MANA/24 dev mana
    wait_until has_gid mana_0 c633:6401
    wait_until ping -c 1 -W 1 $OURS_BY_MANA
    pings_both_ways $MANA $OURS_BY_MANA 20
    json_is '.[1].port.rx_write_requests >= 20' on_host rnicctl -j stats
    kernel_log_is_clean
}

@test "it does with 10% of packets dropped each way" {
    on_host lose 10
    pings_both_ways $RXE4 $OURS4 6
    json_is '.[0].port.faults_injected > 0' on_host rnicctl -j stats
    json_is '[.. | .counter? | objects][-1].packets > 0' on_host nft -j list ruleset
}

@test "each side rejects a port with no listener" {
    run ! timeout "$DEADLINE" rping -C 1 -c -a $OURS4
    contains "$output" "RDMA_CM_EVENT_REJECTED, error 8"
    run ! on_host rnicctl run -- rping -C 1 -c -a $RXE4
    contains "$output" "RDMA_CM_EVENT_REJECTED, error 8"
}

@test "each side finds the other's datagram service" {
    on_host serve udaddy -C 5
    timeout "$DEADLINE" udaddy -C 5 -s $OURS4
    on_host succeeds

    spawn server udaddy -C 5
    wait_until kernel_listens
    on_host start udaddy -C 5 -s $RXE4
    on_host succeeds
    finish server
}

@test "rnicctl run serves librdmacm where the kernel has an rdma_cm of its own" {
    spawn server rnicctl run -- rping -s -C 3 -V
    wait_until json_is 'any(.state == "listening")' rnicctl -j resource show cm_id
    timeout "$DEADLINE" rnicctl run -- rping -c -a 127.0.0.1 -C 3 -V
    finish server
}
