# The socket as socat sees it.

load ../cli/helpers

# answers FILTER LINE...: the filter is true of the array of answers to those lines.
answers() {
    printf '%s\n' "${@:2}" | talk >answers
    json_is "$1" jq -s . answers
}

# bad_params TEXT METHOD PARAMETERS
bad_params() {
    answers ".[0].error | .code == -32602 and .data.name == \"EINVAL\" and (.message | contains(\"$1\"))" \
        "$(request "$2" "$3")"
}

@test "answers carry their ids, and notifications and blank lines get none" {
    start_rnicd
    answers 'map(.id) == ["a", 7] and all(.jsonrpc == "2.0" and .result.protocol == 1)' \
        '{"jsonrpc": "2.0", "id": "a", "method": "daemon.hello"}'$'\r' '' \
        '{"jsonrpc": "2.0", "method": "daemon.hello"}' '{"jsonrpc": "2.0", "method": "nothing"}' \
        '{"method": "daemon.hello", "params": {"protocol": 1}, "id": 7, "jsonrpc": "2.0"}'
    answers '.[0].error.data.name == "EPROTONOSUPPORT"' "$(request daemon.hello '{"protocol": 2}')"
}

@test "a line that is no request gets JSON-RPC's code, and the connection goes on" {
    start_rnicd
    answers 'map(.error.code) == [-32700, -32700, -32700, -32600, -32600, -32600, -32600, -32600, -32601, null]' \
        hello $'"\xff"' '{"id": 1, "id": 2}' '[]' '{"id": 1, "method": "daemon.hello"}' \
        '{"jsonrpc": "2.0", "id": {}, "method": "daemon.hello"}' '{"jsonrpc": "2.0", "id": 1}' \
        "$(request daemon.hello '[]')" "$(request nothing)" "$(request daemon.hello)"
    json_is '.error.message | contains("newline")' talk < <(request daemon.hello | tr -d '\n')
}

@test "a wrong parameter is named" {
    start_rnicd
    bad_params "'device'" link.delete '{}'
    bad_params "'device'" link.list '{"device": 1}'
    bad_params "'kind'" resource.list '{"kind": "ah"}'
    bad_params "'pid'" resource.summary '{"pid": -1}'
    bad_params "'pid'" resource.summary '{"pid": "0x100000000"}'
    bad_params "'qp'" stats.qps '{"qp": 0}'
    bad_params "'no_extensions'" link.add '{"device": "a", "type": "soft", "no_extensions": 1}'
    bad_params "daemon.hold" explain.list '{"descendants": true}'
    answers '.[0].error.data.name == "EBADF"' "$(request capture.start '{"device": "rnic0"}')"
}

@test "a request at the limits is served, and one past them refused" {
    start_rnicd '[limits]' 'max_message_bytes = 4K' 'max_nesting = 8'
    line=$(request daemon.hello '{"a": [[[[[["[[[\"[[["]]]]]]}')
    answers '.[0].result' "$(printf '%-4096s' "$line")"
    answers '.[0].error.message | contains("max_message_bytes")' "$(printf '%-4097s' "$line")"
    answers '.[0].error.message | contains("max_nesting")' "$(request daemon.hello '{"a": [[[[[[[1]]]]]]]}')"
}

@test "a flood is answered in full" {
    start_rnicd
    yes "$(request stats.devices)" | head -n 2000 | talk >answers
    (($(grep -c '"result"' answers) == 2000))
}

resident_kib() {
    awk '/^VmRSS/ { print $2 }' "/proc/$(pid_of daemon)/status"
}

# is_stuck PID: the process has written something, and sleeps without writing more.
is_stuck() {
    local written
    written=$(grep ^wchar "/proc/$1/io")
    rnicctl status && rnicctl stats || return
    [[ ${written#* } -gt 0 && $written == "$(grep ^wchar "/proc/$1/io")" ]]
}

@test "readers that stall delay no one, and cost the daemon little" {
    start_rnicd
    yes "$(request dev.query)" | head -n 200000 >requests
    before=$(resident_kib)
    for i in 1 2 3 4; do
        spawn "stalled-$i" socat -u OPEN:requests "UNIX-CONNECT:$RNIC_RUNTIME_DIR/rnicd.sock"
    done
    for i in 1 2 3 4; do
        wait_until is_stuck "$(pid_of "stalled-$i")"
    done
    rnicctl selftest rnic0
    json_is '.clients == 4' rnicctl -j status
    # All the answers would be over 1,000,000 KiB.
    (($(resident_kib) - before < 200000))
}

@test "a user who leaves too much unread loses that connection" {
    start_rnicd '[limits]' 'max_unread_bytes = 64K'
    yes "$(request dev.query)" | head -n 20000 >requests
    spawn stalled socat -u OPEN:requests "UNIX-CONNECT:$RNIC_RUNTIME_DIR/rnicd.sock"
    wait_until grep -q 'disconnecting socat .*max_unread_bytes' daemon.log
    wait_until json_is '.clients == 0' rnicctl -j status
}

@test "a daemon that is out of descriptors serves again when some are free" {
    start_rnicd
    prlimit --pid "$(pid_of daemon)" --nofile=3:
    spawn waiting rnicctl status
    wait_until grep -q 'cannot accept connections for now' daemon.log
    prlimit --pid "$(pid_of daemon)" --nofile=1024:
    finish waiting
}

@test "a second daemon leaves the first one's socket alone, and takes a dead one's" {
    start_rnicd
    run -1 rnicd --config rnicd.conf
    contains "$output" "another rnicd is running"
    rnicctl status
    kill -KILL "$(pid_of daemon)"
    finish daemon || true
    start_rnicd
    RNIC_RUNTIME_DIR=$PWD/no/such run -1 rnicd --config rnicd.conf
    contains "$output" "cannot listen on"
    run -1 rnicd --private
}
