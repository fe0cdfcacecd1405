#!/usr/bin/env bats
# Which sockets packets leave from and come to.

load hosts

# One that goes on until the test ends. Its server is on a.
start_ping_pong() {
    need ibv_rc_pingpong ss
    local command=(rnicctl run -- stdbuf -oL ibv_rc_pingpong -e -n 1000000000 -s 8)
    spawn_at a server "${command[@]}" -g "$(gid_at a 192.0.2.)"
    wait_until is_listening 18515 "$(pid_of server)"
    spawn_at b client "${command[@]}" -g "$(gid_at b 192.0.2.)" 192.0.2.1
    it_flows
}

it_flows() {
    wait_until counters_are b ".rcvd_messages > $(($(counter b rcvd_messages) + 20))"
}

# ports_of HOST PROGRAM: the UDP ports that it holds.
ports_of() {
    configure "$1" ss -Huanp | awk -v name="\"$2\"" 'index($0, name) { sub(/.*:/, "", $4); print $4 }' | sort -nu | xargs
}

# As Linux's rdma_get_udp_sport(), for the ping-pong's queue pairs.
expected_port() {
    local numbers label
    mapfile -t numbers < <(grep -oP 'QPN \K0x[0-9a-f]+' client.log)
    label=$((numbers[0] * numbers[1]))
    label=$((label ^ label >> 20))
    label=$(((label ^ label >> 40) & 0xfffff))
    echo $(((label ^ label >> 14) & 0x3fff | 0xc000))
}

adapter_of() {
    at "$1" rnicctl -j dev show | jq -e '.[0].adapter_pid'
}

connect_hosts() {
    make_hosts
    start_device a
    start_device b
}

@test "a connection leaves from the port that Linux would pick, or the next if that is taken" {
    need socat
    connect_hosts
    start_ping_pong
    [[ $(ports_of b ibv_rc_pingpong) == "4791 $(expected_port)" ]]
    at b rnicctl fault rnic0 delay 100% delay-time 1us
    wait_until holds b ibv_rc_pingpong 4791
    spawn_at b squatter socat -u "UDP4-RECV:$(($(expected_port) + 1)),bind=192.0.2.2" -
    wait_until holds b socat $(($(expected_port) + 1))
    it_flows
    holds b rnic-adapter "4791 $(expected_port)"
    at b rnicctl fault rnic0 clear
    wait_until holds b ibv_rc_pingpong "4791 $(($(expected_port) + 2))"
    it_flows
}

holds() { # HOST PROGRAM PORTS
    [[ $(ports_of "$1" "$2") == "$3" ]] || fail "$2 holds $(ports_of "$1" "$2")"
}

datagrams_received() {
    configure b cat /proc/net/snmp | awk '$1 == "Udp:" && $2 ~ /[0-9]/ { print $2 }'
}

packets_pass() { # MORE THAN
    (($(datagrams_received) > $1))
}

@test "on a private daemon the packets do not pass through the adapter" {
    connect_hosts
    start_ping_pong
    local adapters=("$(adapter_of a)" "$(adapter_of b)") before status=0
    kill -STOP "${adapters[@]}"
    before=$(datagrams_received)
    wait_until packets_pass $((before + 100)) || status=1
    kill -CONT "${adapters[@]}"
    ((status == 0))
}

@test "a system daemon gives no program a socket on the RoCE port" {
    make_hosts
    start_device a
    printf '%s\n' '[link rnic0]' 'type = soft' 'netdev = eth0' >rnicd.conf
    mkdir "$RNIC_RUNTIME_DIR/b"
    spawn_at b daemon rnicd --config rnicd.conf
    wait_until json_is '.[0].state == "ACTIVE"' at b rnicctl -j link show
    start_ping_pong
    holds b ibv_rc_pingpong "$(expected_port)"
}

@test "a second adapter cannot share the port" {
    connect_hosts
    start_ping_pong
    run ! at a env "RNIC_RUNTIME_DIR=$(mktemp -d "$RNIC_RUNTIME_DIR/other.XXX")" rnicctl run --netdev eth0 -- true
    contains "$output" 4791
    it_flows
}

@test "a link comes back while a stopped program still holds its socket" {
    connect_hosts
    start_ping_pong
    kill -STOP -- "-$(pid_of server)" "-$(pid_of client)"
    at a rnicctl link delete rnic0
    at a rnicctl link add rnic0 type soft netdev eth0
    contains "$(ports_of a ibv_rc_pingpong)" 4791
    PAIR=next- exchange_across 4 --rounds 2
}
