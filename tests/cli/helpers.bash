# What the tests of rnicctl and the daemon's service share.

source "$(dirname "${BASH_SOURCE[0]}")/../support/helpers.bash"

PATH=$RNIC_BUILD/tests/cli:$PATH

# start_rnicd [LINE...]: a system daemon, whose configuration is those lines in rnicd.conf.
start_rnicd() {
    printf '%s\n' "$@" >rnicd.conf
    spawn daemon rnicd --config rnicd.conf
    wait_until rnicctl status
}

# start_holder LABEL NAME idle|busy: sets HOLDER_PID, and HOLDER_QP to the queue pair that writes.
start_holder() {
    spawn "$1" rnicctl run -- holder "$2" "$3"
    wait_until grep -aq '^ready' "$1.log" || return
    # shellcheck disable=SC2034
    read -r _ HOLDER_PID HOLDER_QP < <(grep -a '^ready' "$1.log")
}

# start_monitor LABEL ARGUMENT...: returns once it has subscribed.
start_monitor() {
    spawn "$1" rnicctl monitor "${@:2}"
    wait_until grep -q watching "$1.log"
}

# refuses STATUS TEXT ARGUMENT...: rnicctl ends so, with the text in its message and no result.
refuses() {
    local status=0 result
    result=$(rnicctl "${@:3}" 2>refusal) || status=$?
    ((status == $1)) || fail "rnicctl ${*:3} ended with $status: $(<refusal)" || return
    [[ -z $result ]] || fail "rnicctl ${*:3} printed: $result" || return
    contains "$(<refusal)" "$2"
}

# Sends standard input to the system daemon's socket, and prints the answers.
talk() {
    socat -t "$DEADLINE" - "UNIX-CONNECT:$RNIC_RUNTIME_DIR/rnicd.sock"
}

# request METHOD [PARAMETERS]: prints the line that calls it.
request() {
    printf '{"jsonrpc":"2.0","id":1,"method":"%s","params":%s}\n' "$1" "${2:-{\}}"
}

# Prints the name of each command, as help lists them.
command_names() {
    rnicctl help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\( [a-z]\+\)\?\)  .*/\1/p'
}

# on_terminal COMMAND: runs a shell command on a terminal of its own, with our input as its keys.
on_terminal() {
    TERM=xterm SHELL=/bin/sh timeout "$DEADLINE" script -qec "$1" /dev/null
}

# has_a_connection_waiting SOCKET
has_a_connection_waiting() {
    [[ $(ss -xlH src "$1" | awk '{ print $3 }') == 1 ]]
}
