# Runs programs on host a's default device, and shows by its counters that they used it.

load ../connections/programs

PATH=$RNIC_BUILD/tests/applications:$PATH
export ADDRESS=192.0.2.1

setup() {
    rnic_setup
    make_hosts
}

# start_default_device [RUN OPTION...]
start_default_device() {
    spawn_at a device-a rnicctl run "$@" -- "${HOLD[@]}"
    wait_until grep -qx held device-a.log
}

# job PROGRAM...: runs to its end under `rnicctl run`. Its output is left in job.log.
job() {
    spawn_at a job rnicctl run -- "$@"
    finish job
}

# tcp_pair PORT SERVER... --- CLIENT...: for programs that first meet over TCP.
tcp_pair() {
    local port=$1 word command=()
    enter a
    for word in "${@:2}"; do
        command+=("$word")
        [[ $word != --- ]] || command+=("${USER_AT[@]}" rnicctl run --)
    done
    pair "$port" "${USER_AT[@]}" rnicctl run -- "${command[@]}"
}

# carried BYTES [HOST]: the device has delivered at least that much, besides the 256-byte datagrams
# of its own connection manager.
carried() {
    json_is ".[0] | .port.rx_bytes - 256 * .cm.cm_received >= $1" at "${2:-a}" rnicctl -j stats
}
