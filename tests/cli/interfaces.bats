# Runs on several interfaces, and on one whose card does RoCE itself.
# shellcheck disable=SC2016 # the programs' shells expand these

load ../wire/hosts

setup() {
    rnic_setup
    make_hosts
    configure a ip link add eth1 type veth peer name eth1 netns "$(pid_of b)"
    configure a sh -c 'ip address add 198.51.100.1/24 dev eth1 && ip link set eth1 addrgenmode none up'
    configure b sh -c 'ip address add 198.51.100.2/24 dev eth1 && ip link set eth1 addrgenmode none up'
}

@test "each --netdev is a device, and a ping-pong runs over each" {
    for host in a b; do
        start_device "$host" --netdev eth1
        wait_until json_is 'map([.device, .netdev, .state]) ==
            [["rnic0", "eth0", "ACTIVE"], ["rnic1", "eth1", "ACTIVE"]]' at "$host" rnicctl -j link show
    done
    for device in rnic0 rnic1; do
        gid=$(at a rnicctl -j gid show "$device" | jq -e 'map(select(.address | contains(".")))[0].index')
        command=(rnicctl run -- ibv_rc_pingpong -d "$device" -g "$gid" -e -c -n 10)
        enter a
        server=("${USER_AT[@]}" "${command[@]}")
        enter b
        pair 18515 "${server[@]}" --- "${USER_AT[@]}" "${command[@]}" 192.0.2.1
        json_is '.[0].port | .rx_send_requests == 10 and .rcvd_pkts >= 10' at a rnicctl -j stats "$device"
    done
}

@test "an idle daemon keeps no device of an earlier run's" {
    json_is 'map(.netdev) == ["eth0", "eth1"]' at a rnicctl run --netdev eth0 --netdev eth1 rnicctl -j dev show
    wait_until json_is 'map(.netdev) == ["eth1"]' at a rnicctl run --netdev eth1 rnicctl -j dev show
}

@test "run, link add and doctor warn of a card that takes RoCE's port, with the cure" {
    enter a
    run -0 "${ADMIN[@]}" unshare --mount sh -ec 'mount -t tmpfs none /sys/class/net; cd /sys/class/net
        mkdir -p 0000:3b:00.0/infiniband/mlx5_0 eth0 eth1/lower_vf
        ln -s ../0000:3b:00.0 eth0/device; ln -s ../../0000:3b:00.0 eth1/lower_vf/device
        rnicctl run --job --netdev eth0 -- sh -c "rnicctl link add second type soft netdev eth1
            rnicctl link add third type soft netdev lo; rnicctl -j doctor"'
    ((${#lines[@]} == 3))
    contains "${lines[0]}" "eth0 has the kernel's RDMA device mlx5_0"
    contains "${lines[0]}" "devlink dev param set pci/0000:3b:00.0 name enable_roce value false"
    contains "${lines[1]}" "eth1 has the kernel's RDMA device mlx5_0"
    json_is 'map(select(.cure // "" | contains("enable_roce"))) | length == 2' echo "${lines[2]}"
}
