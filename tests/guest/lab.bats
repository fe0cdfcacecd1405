# The lab's own plumbing, to tell its faults from the product's.

load lab/guest

@test "the guest reaches the host's TAP" {
    modprobe virtio_net
    ip address add 192.0.2.1/24 dev eth0
    ip link set eth0 up
    wait_until ping -c 1 -W 1 192.0.2.254
}

@test "a command on the host keeps its arguments, output and status" {
    # shellcheck disable=SC2016
    run -7 on_host sh -c 'ip -br address show "$1"; exit 7' 'a b' tap0
    contains "$output" 192.0.2.254/24
}
