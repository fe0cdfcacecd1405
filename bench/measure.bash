# Runs perftest and qperf on loopback and prints samples, for the groups that source this file.

BENCH=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
RNIC_BUILD=${RNIC_BUILD:-$BENCH/../build}
PATH=$RNIC_BUILD/src/cli:$RNIC_BUILD/src/driver:$RNIC_BUILD/bench:$PATH
source "$BENCH/../tests/support/ports.bash"

scratch=$(mktemp -d /tmp/rnic.XXXXXX)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$scratch"' EXIT
mkdir -m 700 "$scratch"/{rnic,system}

await() {
    local end=$((SECONDS + 30))
    until "$@" &>/dev/null; do
        ((SECONDS < end)) || { echo "bench: gave up waiting for: $*" >&2 && return 1; }
        sleep 0.02
    done
}

start_system_daemon() {
    RNIC_RUNTIME_DIR=$scratch/system rnicd 2>"$scratch/system.log" &
    RNIC_RUNTIME_DIR=$scratch/system await rnicctl link show rnic0
}

start_qperf() {
    qperf_port=$(free_port)
    qperf -lp "$qperf_port" >/dev/null &
    await is_listening "$qperf_port"
}

# perftest rnic|system PROGRAM ARGUMENT...: prints the client's line of results. In an argument,
# END stands for "server" or "client".
perftest() {
    local -x RNIC_RUNTIME_DIR=$scratch/$1
    local port server arguments=("${@:2}")
    port=$(free_port)
    timeout 120 rnicctl run -- "${arguments[@]/END/server}" -F -p "$port" >"$scratch/server.log" 2>&1 &
    server=$!
    await is_listening "$port"
    timeout 120 rnicctl run -- "${arguments[@]/END/client}" -F -p "$port" 127.0.0.1 |
        grep -E '^ *[0-9]+\s+[0-9]'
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
    jq -c --arg row "$1" --arg side "$2" --argjson hz "$(getconf CLK_TCK)" "{\$row, \$side,
        value: (. / 1e9), unit: \"GB/s\",
        cpu_ns_per_byte: (($after - $before) / \$hz / ($ended - $started) * 1e9 / .)}" -e "$scratch/value"
}

# sample ROW SIDE UNIT VALUE: the value may be arithmetic.
sample() {
    jq -nc --arg row "$1" --arg side "$2" --arg unit "$3" "{\$row, \$side, value: ($4), \$unit}"
}

# write_bytes rnic|system SIZE [ARGUMENT...]: bytes a second.
write_bytes() {
    perftest "$1" ib_write_bw -s "$2" -D 2 -f 0 "${@:3}" | awk '{ printf "%.0f\n", $4 * 1048576 }'
}
