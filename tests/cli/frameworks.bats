# Frameworks that prefer shared memory, under --expect-traffic and --force-rdma.
# shellcheck disable=SC2016 # the programs' shells expand these

load ../wire/hosts

PATH=$RNIC_BUILD/tests/applications:$PATH

# The tests' user is root in its namespace, and there may be fewer cores than ranks.
OPEN_MPI=(mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 collectives-openmpi)

# What the all-to-all of two ranks alone moves between them.
EXCHANGED=$((2 * 256 * 1024))

setup() {
    rnic_setup
    make_hosts
}

# job OPTION... -- PROGRAM...: on host a. Its output is left in job.log.
job() {
    spawn_at a job rnicctl run --job --summary --expect-traffic "$@"
    finish job
}

# received DEVICE BYTES: the summary has at least that.
received() {
    (($(grep -Po "$1 sent \d+ bytes and received \K\d+" job.log) >= $2))
}

@test "Open MPI with no flags is caught sending nothing, and --force-rdma cures that" {
    need collectives-openmpi
    run -1 job -- "${OPEN_MPI[@]}"
    [[ $(<job.log) == *"2 ranks agree"*"nothing went by RDMA"* ]]
    job --force-rdma -- "${OPEN_MPI[@]}"
    received rnic0 "$EXCHANGED"
    job --force-rdma --no-extensions -- "${OPEN_MPI[@]}"
    received rnic0 "$EXCHANGED"
}

@test "--force-rdma puts MPICH, UCX and libfabric on the device" {
    need collectives-mpich ucx_perftest fi_pingpong
    job --force-rdma -- mpiexec.mpich -n 2 collectives-mpich
    received rnic0 "$EXCHANGED"
    pair='source "$RNIC_SOURCE/tests/support/ports.bash"; "${@:2}" &
        until is_listening "$1"; do kill -0 $! && sleep 0.02 || exit; done; "${@:2}" 192.0.2.1 && wait $!'
    job --force-rdma -- bash -c "$pair" bash 13337 ucx_perftest -t tag_bw -s 65536 -n 20 -w 1
    received rnic0 $((20 * 65536))
    job --force-rdma -- bash -c "$pair" bash 47592 fi_pingpong -e msg -S 65536 -I 5 -c
    received rnic0 $((10 * 65536))
}

@test "UCX spreads a message over two devices" {
    need ucx_perftest
    configure a ip link add eth1 type veth peer name eth1 netns "$(pid_of b)"
    configure a sh -c 'ip address add 198.51.100.1/24 dev eth1 && ip link set eth1 addrgenmode none up'
    configure b sh -c 'ip address add 198.51.100.2/24 dev eth1 && ip link set eth1 addrgenmode none up'
    for host in a b; do
        start_device "$host" --netdev eth1
        wait_until json_is 'all(.state == "ACTIVE")' at "$host" rnicctl -j link show
    done
    command=(env UCX_MAX_RNDV_RAILS=2 UCX_IB_ROCE_LOCAL_SUBNET=y rnicctl run --force-rdma -- ucx_perftest)
    enter a
    server=("${USER_AT[@]}" "${command[@]}")
    enter b
    pair 13337 "${server[@]}" --- "${USER_AT[@]}" "${command[@]}" 192.0.2.1 -t tag_bw -s 1048576 -n 8 -w 1
    json_is 'length == 2 and all(.port.rx_bytes >= 1048576)' at a rnicctl -j stats
}
