# Runs programs on either daemon and prints samples, for the groups that source this file.
#
# The benchmarks come from RNIC_BUILD, and rnic itself from RNIC_BENCH_MEASURED if that is set.
# A sample that is taken while `daemon` is set belongs to that daemon, and any other to both.

BENCH=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
RNIC_BUILD=${RNIC_BUILD:-$BENCH/../build}
measured=${RNIC_BENCH_MEASURED:-$RNIC_BUILD}
PATH=$measured/src/cli:$measured/src/driver:$RNIC_BUILD/bench:$PATH
source "$BENCH/../tests/support/ports.bash"
shopt -s inherit_errexit

scratch=$(mktemp -d /tmp/rnic.XXXXXX)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$scratch"' EXIT
chmod 711 "$scratch"
mkdir -m 700 "$scratch/private"
mkdir -m 755 "$scratch/system"
daemon=''

# count N: that many, or a hundredth when the run is only a check.
count() {
    echo $(($1 / ${RNIC_BENCH_DIVISOR:-1}))
}

await() {
    local end=$((SECONDS + 30))
    until "$@" &>/dev/null; do
        ((SECONDS < end)) || { echo "bench: gave up waiting for: $*" >&2 && return 1; }
        sleep 0.02
    done
}

start_system_daemon() {
    RNIC_RUNTIME_DIR=$scratch/system rnicd 2>"$scratch/system.log" &
    system_daemon=$!
    RNIC_RUNTIME_DIR=$scratch/system await rnicctl link show rnic0
}

# on private|system COMMAND...
on() {
    local daemon=$1
    local -x RNIC_RUNTIME_DIR=$scratch/$1
    "${@:2}"
}

on_both() {
    on private "$@"
    on system "$@"
}

# on_new_daemons COMMAND...: for memory, as a heap that has been used has some left over.
on_new_daemons() {
    kill "$system_daemon"
    wait "$system_daemon"
    start_system_daemon
    on system "$@"
    local daemon=private
    RNIC_RUNTIME_DIR=$(mktemp -d "$scratch/new.XXXXXX") "$@"
}

# with_server_pids PROGRAM ARGUMENT...: adds the PIDs of the daemon and its adapter.
with_server_pids() {
    # shellcheck disable=SC2016
    timeout 300 rnicctl run -- sh -c 'exec "$@" \
        "$(rnicctl -j status | jq .pid)" "$(rnicctl -j dev show | jq ".[0].adapter_pid")"' sh "$@"
}

start_qperf() {
    qperf_port=$(free_port)
    qperf -lp "$qperf_port" >/dev/null &
    await is_listening "$qperf_port"
}

# perftest PROGRAM ARGUMENT...: prints the client's line of results.
server_prefix=() client_prefix=()
perftest() {
    local port server
    port=$(free_port)
    "${server_prefix[@]}" timeout 120 rnicctl run -- "$@" -F -p "$port" >"$scratch/server.log" 2>&1 &
    server=$!
    await is_listening "$port"
    "${client_prefix[@]}" timeout 120 rnicctl run -- "$@" -F -p "$port" 127.0.0.1 |
        grep -E '^ *[0-9]+\s+[0-9]'
    wait "$server"
}

# ucx TEST SIZE ITERATIONS: prints microseconds for each message, or for half a round trip.
ucx() {
    local -x UCX_TLS=sm,self
    local port server
    port=$(free_port)
    timeout 120 ucx_perftest -p "$port" >"$scratch/server.log" 2>&1 &
    server=$!
    await is_listening "$port"
    timeout 120 ucx_perftest 127.0.0.1 -p "$port" -t "$1" -s "$2" -n "$3" -w $(($3 / 100)) -f |
        awk '$1 ~ /^[0-9]+$/ { print 1e6 / $8 }'
    wait "$server"
}

# tcp TEST SIZE FIELD: qperf's figure in bytes, messages or nanoseconds.
tcp() {
    qperf -lp "$qperf_port" 127.0.0.1 -uu -v -t 2 -m "$2" "$1" | awk -v field="$3" '$1 == field { print $3 }'
}

busy_ticks() {
    awk '$1 == "cpu" { print $2 + $3 + $4 + $7 + $8 }' /proc/stat
}

# bandwidth ROW SIDE COMMAND...: the command prints bytes a second, and runs for two seconds or
# more. CPU time is the whole machine's during the second of them, polling included.
bandwidth() {
    local before after started ended job
    "${@:3}" >"$scratch/value" &
    job=$!
    sleep 1.1
    before=$(busy_ticks) started=$EPOCHREALTIME
    sleep 0.7
    after=$(busy_ticks) ended=$EPOCHREALTIME
    wait "$job"
    jq -c --arg row "$1" --arg side "$2" --arg daemon "$daemon" --argjson hz "$(getconf CLK_TCK)" "{
        \$row, \$side, \$daemon, value: (. / 1e9), unit: \"GB/s\",
        cpu_ns_per_byte: (($after - $before) / \$hz / ($ended - $started) * 1e9 / .)}" -e "$scratch/value"
}

# sample ROW SIDE UNIT VALUE: the value may be arithmetic. If it is missing, the run ends.
sample() {
    jq -nc --arg row "$1" --arg side "$2" --arg daemon "$daemon" --arg unit "$3" \
        "{\$row, \$side, \$daemon, value: ($4), \$unit}"
}

# bytes_a_second PROGRAM SIZE SECONDS
bytes_a_second() {
    perftest "$1" -s "$2" -D "$3" -f 0 | awk '{ printf "%.0f\n", $4 * 1048576 }'
}
