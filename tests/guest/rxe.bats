# Linux's rxe is the peer of our adapter: behind UDP sockets, under stock mana_ib, and on a VLAN.

load lab/guest

RXE4=192.0.2.2 RXE6=2001:db8::2 OURS4=192.0.2.254 OURS6=2001:db8::fe MANA4=192.0.2.1
TRACING=/sys/kernel/tracing
EVERY_OPERATION=send,send-imm,write,write-imm,read,fetch-add,compare-swap
# rxe can hang when it has to repeat a fenced request: see docs/roce.md.
BYTECHECK=(bytecheck --events --no-fences)

# interface_with MAC
interface_with() {
    ip -j link | jq -er --arg mac "$1" '.[] | select(.address == $mac).ifname'
}

# kernel_gid DEVICE PATTERN: the index of the RoCEv2 GID that ends so.
kernel_gid() {
    local file
    for file in /sys/class/infiniband/"$1"/ports/1/gids/{0..9}; do
        [[ $(<"$file") != *$2 ]] || { echo "${file##*/}" && return; }
    done
    return 1
}

# rxe has no counter of wrong ICRCs, so a probe records each time that its check fails.
setup_file() {
    modprobe -a virtio_net rdma_rxe rdma_ucm ib_uverbs
    ip link set "$(interface_with 02:00:00:00:00:02)" name wire up
    ip address add $RXE4/24 dev wire
    ip address add $RXE6/64 dev wire nodad
    # The kernel gives a verb one second to find a neighbour, which an emulated guest can miss.
    ip neighbour add $OURS4 lladdr 02:00:00:00:00:fe dev wire
    ip neighbour add $OURS6 lladdr 02:00:00:00:00:fe dev wire
    rdma link add rxe0 type rxe netdev wire
    wait_until kernel_gid rxe0 0000:0002
    mount -t tracefs tracefs $TRACING
    # shellcheck disable=SC2016
    echo 'r:icrc rxe_icrc_check result=$retval:s32' >$TRACING/kprobe_events
    echo 'result != 0' >$TRACING/events/kprobes/icrc/filter
    echo 1 >$TRACING/events/kprobes/icrc/enable
}

setup() {
    rnic_setup
    : >$TRACING/trace
}

teardown() {
    rnic_teardown
    on_host lose_nothing
}

rxe_saw_a_wrong_icrc() {
    grep -q result= $TRACING/trace
}

no_icrc_was_wrong() {
    ! rxe_saw_a_wrong_icrc || fail "rxe found a wrong ICRC" || return
    json_is '.[0].port | .rx_icrc_encapsulated + .rx_malformed == 0' on_host rnicctl -j stats
}

packets_were_lost() {
    json_is '[.. | .counter? | objects][0].packets > 0' on_host nft -j list ruleset
}

# meet 4|6 GID-OPTION PROGRAM [OPTION...]: our device serves, and rxe is the client.
meet() {
    local address=$OURS4 suffix=c000:0202 status=0
    [[ $1 == 4 ]] || address=$OURS6 suffix=0000:0002
    on_host serve 18515 "${@:3}" "$2" "$(on_host gid_of $address)"
    timeout "$DEADLINE" "${@:3}" -d rxe0 "$2" "$(kernel_gid rxe0 $suffix)" $OURS4 || status=$?
    on_host server_succeeds && ((status == 0))
}

# bytecheck starts transfers from both sides. An emulated guest can be silent for a second.
exchange() {
    meet "$1" -g "${BYTECHECK[@]}" --qps 2 --max-size 100K --ack-timeout 18 \
        --operations $EVERY_OPERATION "${@:2}"
}

# In a namespace of its own, or the kernel would not send rxe's packets for it over the wire.
# The guest's libmana repeats a request's first segment in place of the others, so each has one.
@test "stock mana_ib on our model talks to rxe, also under loss" {
    local mana=(nsenter --net=/run/netns/mana) percent
    modprobe -a mana mana_ib
    wait_until interface_with 02:00:00:00:00:01
    ip netns add mana
    ip link set "$(interface_with 02:00:00:00:00:01)" netns mana name wire
    "${mana[@]}" ip address add $MANA4/24 dev wire
    "${mana[@]}" ip link set wire up
    wait_until kernel_gid mana_0 c000:0201
    ip neighbour add $MANA4 lladdr 02:00:00:00:00:01 dev wire
    "${mana[@]}" ip neighbour add $RXE4 lladdr 02:00:00:00:00:02 dev wire
    wait_until "${mana[@]}" ping -c 1 -W 1 $RXE4
    for percent in 0 5; do
        on_host lose $percent
        pair 18515 "${BYTECHECK[@]}" -d rxe0 -g "$(kernel_gid rxe0 c000:0202)" --- \
            "${mana[@]}" "${BYTECHECK[@]}" -d mana_0 -g "$(kernel_gid mana_0 c000:0201)" \
            --rounds 8 --max-size 32K --ack-timeout 17 --segments 1 $RXE4
    done
    packets_were_lost
    no_icrc_was_wrong
}

@test "sends, writes, reads, immediates and atomics go both ways over IPv4 and IPv6" {
    exchange 4 --rounds 20
    exchange 6 --rounds 20
    no_icrc_was_wrong
}

@test "each side waits out the other's RNR NAKs" {
    exchange 6 --rounds 10 --late-receives
    json_is '.[0].port | .rcvd_rnr_err > 0' on_host rnicctl -j stats
}

@test "they do with 1%, 5% and 10% of packets dropped" {
    local percent
    for percent in 1 5 10; do
        on_host lose $percent
        exchange 4 --rounds 6 --max-size 32K --ack-timeout 16
        packets_were_lost
    done
    no_icrc_was_wrong
}

@test "reads and writes of no bytes, among others, survive loss" {
    on_host lose 10
    exchange 4 --operations read,write --rounds 8 --depth 16 --max-size 8 --ack-timeout 16
    packets_were_lost
    kernel_log_is_clean
}

@test "sends with invalidate go both ways" {
    exchange 4 --rounds 10 --operations send-inv,write
    no_icrc_was_wrong
}

@test "UD and UC ping-pongs pass" {
    meet 4 -g ibv_ud_pingpong -e -c -n 20 -s 1000
    meet 6 -g ibv_ud_pingpong -e -c -n 20 -s 1000
    meet 4 -g ibv_uc_pingpong -e -c -n 20
    no_icrc_was_wrong
}

@test "the probe does see the packets that we corrupt on purpose" {
    on_host rnicctl fault rnic0 corrupt 5%
    exchange 4 --rounds 5 --max-size 32K --ack-timeout 16
    on_host rnicctl fault rnic0 clear
    rxe_saw_a_wrong_icrc
}

kernel_listens() {
    rdma resource show cm_id | grep -q LISTEN
}

# rxe gives a flush a wrong ICRC: see docs/verbs.md.
@test "atomic writes pass both ways with rxe" {
    local peer=$RNIC_BUILD/tests/connections/flush-peer
    on_host start_flush_peer 7471
    wait_until json_is 'any(.state == "listening")' on_host rnicctl -j resource show cm_id
    timeout "$DEADLINE" "$peer" 7471 $OURS4 --no-flushes
    on_host server_succeeds

    spawn server "$peer" 7471
    wait_until kernel_listens
    on_host start_flush_peer 7471 $RXE4 --no-flushes
    on_host server_succeeds
    finish server
    no_icrc_was_wrong
}

# Of the datagrams that mckey posts before it exits, rxe may send only the first.
@test "a multicast datagram passes each way with rxe" {
    ! on_host test -e router.pid || skip "the router forwards no multicast"
    on_host start mckey -m 239.1.2.3 -b $OURS4 -C 1
    wait_until json_is 'any(.groups)' on_host rnicctl -j resource show qp
    timeout "$DEADLINE" mckey -s -m 239.1.2.3 -b $RXE4 -C 1
    on_host server_succeeds

    spawn member stdbuf -oL mckey -m 239.1.2.4 -b $RXE4 -C 1
    wait_until grep -q "joined dgid" member.log
    on_host start mckey -s -m 239.1.2.4 -b $OURS4 -C 1
    on_host server_succeeds
    finish member
    no_icrc_was_wrong
}

@test "a VLAN's address is a GID whose traffic is tagged, and reaches rxe" {
    local ours=(nsenter --net=/run/netns/ours) index
    modprobe -a veth 8021q
    ip netns add ours
    ip link add trunk type veth peer name trunk netns ours
    ip link add link trunk name tagged type vlan id 7
    ip address add 198.51.100.2/24 dev tagged
    ip link set trunk up
    ip link set tagged up
    rdma link add rxe1 type rxe netdev trunk
    "${ours[@]}" ip -batch - <<'END'
link add link trunk name tagged type vlan id 7
address add 198.51.100.1/24 dev tagged
link set trunk up
link set tagged up
END
    wait_until kernel_gid rxe1 c633:6402
    spawn device "${ours[@]}" rnicctl run --netdev trunk -- sh -c 'echo held && exec sleep 3600'
    wait_until grep -qx held device.log
    # The VLAN's GID outlasts the notices that come with the link-local addresses.
    wait_until json_is 'any(.address | startswith("fe80"))' "${ours[@]}" rnicctl -j gid show
    index=$("${ours[@]}" rnicctl -j gid show |
        jq -e '.[] | select(.address == "198.51.100.1" and .vlan == 7).index')
    spawn tags tcpdump -n -i trunk -c 10 'vlan 7 and udp port 4791 and src 198.51.100.1'
    wait_until grep -q listening tags.log
    pair 18515 "${BYTECHECK[@]}" -d rxe1 -g "$(kernel_gid rxe1 c633:6402)" --- \
        "${ours[@]}" rnicctl run -- "${BYTECHECK[@]}" -g "$index" --rounds 5 --max-size 32K \
        --ack-timeout 18 198.51.100.2
    finish tags
    no_icrc_was_wrong
}
