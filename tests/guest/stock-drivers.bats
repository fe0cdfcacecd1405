# Unmodified mana, mana_ib, libibverbs and libmana judge the software adapter.

load lab/guest
load stock/drivers

setup_file() {
    load_stock_drivers
}

perftest() {
    stock_pair 18515 "$1" -d mana_0 -x "$(stock_gid)" -F "${@:2}"
}

@test "mana and mana_ib bind with no warning" {
    [[ $(basename "$(readlink "/sys/bus/pci/devices/$(mana_functions)/driver")") == mana ]]
    [[ $(<"/sys/class/net/$(stock_interface)/address") == 02:00:00:00:00:01 ]]
    stock_drivers_are_quiet
}

@test "the interface pings the host's TAP" {
    reaches_host
}

@test "TCP and UDP carry every byte with checksums and segmentation offloaded" {
    local interface target
    interface=$(stock_interface)
    contains "$(ethtool -k "$interface")" "tcp-segmentation-offload: on"
    ip address add 2001:db8::1/64 dev "$interface" nodad
    on_host start_echo
    head -c 500000 /dev/urandom >sent
    for target in "$HOST_ADDRESS" '[2001:db8::fe]'; do
        timeout "$DEADLINE" socat -t 60 - "TCP:$target:7" <sent >echoed
        cmp sent echoed
        wait_until sh -c "echo datagram | socat - 'UDP:$target:7' | grep -x datagram"
    done
    # Linux hashes each connection to one of the queues.
    ethtool -S "$interface" | grep -E 'tx_[0-9]+_tso_packets: [1-9]'
}

@test "ibv_devinfo shows an active port" {
    run -0 ibv_devinfo -v -d mana_0
    contains "$output" PORT_ACTIVE
    contains "$output" "::ffff:$GUEST_ADDRESS"
}

@test "our stack's PF commands and WQEs match Linux's, field by field" {
    verbs-script mana_0 "$(stock_gid)"
    run -0 on_host compare_with_ours
    [[ $output =~ ^compared\ [1-9][0-9]+\ records,\ [0-9]+\ fields$ ]]
    echo "# $output" >&3
}

@test "ibv_rc_pingpong passes, polling and with events" {
    stock_pair 18515 ibv_rc_pingpong -d mana_0 -g "$(stock_gid)" -c -n 20
    stock_pair 18515 ibv_rc_pingpong -d mana_0 -g "$(stock_gid)" -c -n 20 -e
}

@test "perftest sends, writes and reads" {
    perftest ib_send_bw -n 20
    perftest ib_write_bw -n 20
    perftest ib_read_bw -n 20
}

@test "every byte of sends, writes and reads arrives" {
    stock_bytecheck -n 30
}

@test "a 256 MiB registration carries data" {
    stock_bytecheck -n 2 -r 256M -w
}

@test "rping connects through the kernel's connection manager and QP1" {
    spawn server rping -s -a "$GUEST_ADDRESS" -C 5 -V
    wait_until sh -c 'rdma resource show cm_id | grep LISTEN'
    timeout "$DEADLINE" rping -c -a "$GUEST_ADDRESS" -C 5 -V
    finish server
}

@test "jumbo frames pass after the MTU changes" {
    ip link set "$(stock_interface)" mtu 9000
    wait_until ping -c 1 -W 1 -M 'do' -s 8972 "$HOST_ADDRESS"
}

@test "the modules unload and load again" {
    modprobe -r mana_ib mana
    [[ ! -e /sys/class/infiniband/mana_0 ]]
    load_stock_drivers
    reaches_host
    stock_pair 18515 ibv_rc_pingpong -d mana_0 -g "$(stock_gid)" -c -n 20
    stock_drivers_are_quiet
}
