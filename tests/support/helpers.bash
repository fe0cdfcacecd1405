# What every bats file shares: a private runtime folder, deadlines, background jobs and skips.
# A file that defines its own setup or teardown calls rnic_setup or rnic_teardown from it.

bats_require_minimum_version 1.5.0

source "$(dirname "${BASH_SOURCE[0]}")/ports.bash"

RNIC_SOURCE=${RNIC_SOURCE:-$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")}
RNIC_BUILD=${RNIC_BUILD:-$RNIC_SOURCE/build}
PATH=$RNIC_BUILD/src/cli:$RNIC_BUILD/src/driver:$RNIC_BUILD/src/adapter:$PATH:/usr/sbin:/sbin
PATH=$RNIC_BUILD/tests/programs:$PATH
export RNIC_SOURCE RNIC_BUILD PATH

# Seconds after which anything that a test waits for has failed.
DEADLINE=${RNIC_TEST_DEADLINE:-60}

rnic_setup() {
    # Not under BATS_TEST_TMPDIR, since a socket's path may have only 107 bytes.
    RNIC_RUNTIME_DIR=$(mktemp -d /tmp/rnic.XXXXXX)
    export RNIC_RUNTIME_DIR
    cd "$BATS_TEST_TMPDIR" || return 1
}

# Ends what `spawn` started. bats shows the logs only if the test failed.
rnic_teardown() {
    local file
    for file in "$BATS_TEST_TMPDIR"/*.spawned; do
        [[ -e $file ]] || continue
        kill -KILL -- "-$(<"$file")" 2>/dev/null || true
        wait "$(<"$file")" 2>/dev/null || true
    done
    for file in "$BATS_TEST_TMPDIR"/*.log; do
        [[ ! -s $file ]] || tail -v -n 20 "$file"
    done
    # A private daemon outlives its programs briefly, and may be writing there.
    wait_until rm -rf "$RNIC_RUNTIME_DIR"
}

setup() {
    rnic_setup
}

teardown() {
    rnic_teardown
}

# fail MESSAGE
fail() {
    echo "$*" >&2
    return 1
}

# cannot_run REASON: skips the test, or fails it when CI=true.
cannot_run() {
    [[ ${CI:-} != true ]] || fail "cannot run, which CI does not allow: $*" || return 1
    skip "$*"
}

# need PROGRAM...
need() {
    local program
    for program in "$@"; do
        command -v "$program" >/dev/null || cannot_run "$program is not installed" || return 1
    done
}

need_namespaces() {
    unshare -Urn true 2>/dev/null || cannot_run "this user may not make network namespaces"
}

# wait_until COMMAND...: repeats the command until it succeeds, for at most DEADLINE seconds.
wait_until() {
    local end=$((SECONDS + DEADLINE))
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS >= end)); then
            "$@" || fail "still false after $DEADLINE s: $*"
            return $?
        fi
        sleep "${RNIC_TEST_POLL:-0.02}"
    done
}

# json_is FILTER COMMAND...: the command prints JSON for which the jq filter is true.
json_is() {
    local json
    json=$("${@:2}") || return 1
    [[ -n $json ]] && jq -e "$1" <<<"$json" >/dev/null && return 0
    fail "not true: $1"$'\n'"of: $json"
}

# contains TEXT PART
contains() {
    [[ $1 == *"$2"* ]] || fail "'$2' is not in: $1"
}

# spawn NAME PROGRAM...: starts a program in a process group of its own, which teardown kills.
# Its output goes to NAME.log.
spawn() {
    setsid "${@:2}" >"$BATS_TEST_TMPDIR/$1.log" 2>&1 </dev/null 3>&- &
    echo $! >"$BATS_TEST_TMPDIR/$1.spawned"
}

# pid_of NAME
pid_of() {
    cat "$BATS_TEST_TMPDIR/$1.spawned"
}

# is_gone PID: the process has ended, whether or not it has been reaped.
is_gone() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# finish NAME: waits for a spawned program to end, and returns its status.
finish() {
    local pid
    pid=$(pid_of "$1")
    wait_until is_gone "$pid" || return 1
    kill -KILL -- "-$pid" 2>/dev/null || true
    rm "$BATS_TEST_TMPDIR/$1.spawned"
    wait "$pid"
}

listens_or_is_gone() {
    is_listening "$1" "$2" || is_gone "$2"
}

# pair PORT SERVER... --- CLIENT...: starts the server, waits until it listens on the TCP port,
# and runs the client. Both must succeed. Their output is left in server.log and client.log, after
# the prefix in PAIR if several pairs run at once.
pair() {
    local port=$1 server=() prefix=${PAIR:-}
    shift
    while [[ $1 != --- ]]; do
        server+=("$1")
        shift
    done
    spawn "${prefix}server" "${server[@]}"
    wait_until listens_or_is_gone "$port" "$(pid_of "${prefix}server")" || return 1
    spawn "${prefix}client" "${@:2}"
    finish "${prefix}client" || fail "the client failed with status $?" || return 1
    finish "${prefix}server" || fail "the server failed with status $?"
}

# rnic_pair PROGRAM [OPTION...]: a pair of one program that takes "-p PORT", and as a client the
# server's address last, each under `rnicctl run` with the options in the array RUN_OPTIONS.
rnic_pair() {
    local port
    port=$(free_port)
    local command=(rnicctl run "${RUN_OPTIONS[@]}" -- "$@" -p "$port")
    pair "$port" "${command[@]}" --- "${command[@]}" 127.0.0.1
}

# hold_daemon [RUN OPTION...]: starts the private daemon, and keeps it until the test ends.
hold_daemon() {
    spawn hold rnicctl run "$@" -- sh -c 'echo held && exec sleep 3600'
    wait_until grep -qx held "$BATS_TEST_TMPDIR/hold.log"
}
