# What stock tools see of our devices, through sysfs and RDMA netlink.
# shellcheck disable=SC2016 # the programs' shells expand these

load helpers

PATH=$RNIC_BUILD/examples:$PATH
DEVICE=/sys/class/infiniband/rnic0

# rdma_is FILTER WORD...: for the rows of `rdma` that are about our devices.
rdma_is() {
    need rdma
    json_is "map(select(.ifname == \"rnic0\")) | $1" rnicctl run -- rdma -j "${@:2}"
}

@test "rdma dev and rdma link show the devices, and follow a link that goes down" {
    hold_daemon
    rnicctl link add second type soft netdev lo
    guid=$(rnicctl -j dev show rnic0 | jq '.[0].node_guid')
    rdma_is "length == 1 and .[0].node_guid == $guid and .[0].node_type == \"ca\"" dev
    rdma_is '.[0] | .port == 1 and .state == "ACTIVE" and .physical_state == "LINK_UP"' link
    contains "$(rnicctl run rdma link show second/1)" "netdev lo"
    rnicctl fault rnic0 link down
    wait_until rdma_is '.[0].state == "DOWN"' link
    run ! rnicctl run rdma dev set rnic0 name other
    contains "$output" "not supported"
}

@test "rdma resource and rdma statistic show a program's objects and traffic" {
    start_holder holder holder idle
    rdma_is '.[0] | .qp == 2 and .mr == 1 and .srq == 1 and .cm_id == 1' resource
    rdma_is "any(.lqpn == $HOLDER_QP and .type == \"RC\" and .state == \"RTS\" and .pid == $HOLDER_PID)" \
        resource show qp
    rdma_is 'length == 1' resource show qp lqpn "$HOLDER_QP"
    rdma_is '.[0].mrlen == 8192' resource show mr
    rdma_is 'length == 1 and (.[0] | .state == "LISTEN" and (."src-addr" | startswith("127.0.0.1:")))' \
        resource show cm_id
    for kind in pd cq ctx srq; do
        rdma_is 'any(.comm == "holder")' resource show "$kind"
    done
    wait_until rdma_is '.[0] | .rx_write_requests == 1 and .rx_bytes == 4096' statistic
    rdma_is '. == []' statistic qp show
}

@test "a listing that is longer than the socket holds arrives whole" {
    /usr/bin/python3 -c 'import pyverbs' || cannot_run "python3-pyverbs is not installed"
    spawn many rnicctl run -- /usr/bin/python3 -uc 'import signal, pyverbs.device, pyverbs.pd
context = pyverbs.device.Context(name="rnic0")
domains = [pyverbs.pd.PD(context) for _ in range(4000)]
print("ready")
signal.pause()'
    wait_until grep -q ready many.log
    rdma_is 'map(.pdn) | unique | length == 4000' resource show pd
}

@test "cd, find, realpath, ls -l and patterns work in sysfs" {
    run -0 rnicctl run -- bash -ec "cd $DEVICE/ports/1; cat rate phys_state; sh -c 'cd gids && cat 0'"
    [[ $output == $'100 Gb/sec (4X EDR)\n5: LinkUp\n0000:0000:0000:0000:0000:ffff:7f00:0001' ]]
    run -0 rnicctl run -- sh -ec "find /sys/class/infiniband/ -path '*rnic0*' -name 'rx_bytes'
        realpath $DEVICE/ports/1/../../node_guid; readlink -e $DEVICE/device
        grep -lx rnic0 /sys/class/infiniband_verbs/*/ibdev"
    diff - <(echo "$output") <<END
$DEVICE/ports/1/hw_counters/rx_bytes
$DEVICE/node_guid
$DEVICE/device
/sys/class/infiniband_verbs/uverbs-rnic-rnic0/ibdev
END
    run -0 --separate-stderr rnicctl run -- ls -lR $DEVICE
    # shellcheck disable=SC2154 # run sets it
    [[ -z $stderr && $output == *node_type*port_xmit_data* ]]
    run -0 rnicctl run -- make -sf - <<<"all: ; @echo \$(wildcard $DEVICE/ports/*/rate)"
    [[ $output == "$DEVICE/ports/1/rate" ]]
}

@test "a counter is up to date however its file is reached" {
    run -0 rnicctl run --job -- bash -ec "cd $DEVICE/ports/1/hw_counters
        for read in 'cat $DEVICE/ports/1/hw_counters/rx_send_requests' 'cat rx_send_requests' \
            'grep -rh . --include=rx_send_requests ..'; do send-receive 1234567 >/dev/null; \$read; done
        echo \$((\$(<../counters/port_rcv_data) == \$(<rx_bytes) / 4 && \$(<rx_bytes) > 0))"
    [[ $output == $'1\n2\n3\n1' ]]
}

@test "the kernel's own devices are listed beside ours" {
    need_namespaces
    run -0 unshare --map-root-user --mount sh -ec 'mount -t tmpfs none /sys/class
        mkdir -p /sys/class/infiniband/mlx5_0; echo theirs >/sys/class/infiniband/mlx5_0/node_desc
        rnicctl run --job -- sh -ec "cat /sys/class/infiniband/*/node_desc; rdma dev show rnic0"'
    [[ $output == $'theirs\nrnic0\n1000000: rnic0: '* ]]
}
