# rnic-adapter as a program: its command line, its sockets and its trace.

load ../support/helpers

# start_adapter [OPTION...]
start_adapter() {
    SOCKET=$RNIC_RUNTIME_DIR/adapter
    spawn adapter rnic-adapter --socket "$SOCKET" --log-level info "$@"
    wait_until socat -u /dev/null "UNIX:$SOCKET"
    wait_until grep -q "the client has left" adapter.log
}

# refused STATUS PART OPTION...
refused() {
    run "-$1" timeout "$DEADLINE" rnic-adapter "${@:3}"
    contains "$output" "$2"
}

control() {
    socat -t "$DEADLINE" - "UNIX:$RNIC_RUNTIME_DIR/control" <<<"$1"
}

@test "help and version" {
    contains "$(rnic-adapter --help)" "--no-extensions"
    [[ $(rnic-adapter -V) == "rnic-adapter "[0-9]* ]]
}

@test "each mistake on the command line is named" {
    refused 2 "give one of --socket and --fd"
    refused 2 "give one of --socket and --fd" --socket a --fd 0
    refused 2 "unexpected argument 'b'" --socket a b
    refused 2 "'--sock-it' is unknown" --sock-it
    refused 2 "'--socket' needs a value" --socket
    refused 2 "--socket takes a path" --socket ''
    refused 2 "--fd takes a descriptor's number, not '-1'" --fd -1
    refused 2 "not both" --socket a --tap x --udp y
    refused 2 "1 to 15 bytes" --socket a --tap 0123456789abcdef
    refused 2 "2 to 2048" --socket a --vectors 1
    refused 2 "error, warning, info or debug" --socket a --log-level loud
    for size in 2K 12K 4G 4Kx 18014398509481988K; do
        refused 2 "a power of two from 4K to 2G" --socket a --max-page-size $size
    done
    for mac in 01:00:00:00:00:01 02:00:00:00:00 02:00:00:00:00:0g 02:00:00:00:00:01:02; do
        refused 2 "a unicast address" --socket a --mac $mac
    done
}

@test "what cannot be opened is named" {
    touch file
    refused 1 "descriptor 99 is not an open stream socket" --fd 99
    refused 1 "there is no interface 'absent0'" --socket a --udp absent0
    refused 1 "cannot attach to TAP interface 'lo'" --socket a --tap lo
    refused 1 "cannot write a trace to 'no/trace'" --socket a --trace no/trace
    refused 1 "cannot listen at 'no/control'" --socket a --control no/control
    refused 1 "File name too long" --socket "$(printf '%0200d' 0)"
    refused 1 "it is not a socket" --socket file
    [[ -f file ]]
}

@test "sizes and addresses are taken as people write them" {
    start_adapter --max-page-size ' 2 mib ' --vectors 1k --mac 02-AB-cd-00-00-01 --log-level INFO
}

@test "the socket is its user's alone, is replaced only when stale, and goes with the adapter" {
    start_adapter
    [[ $(stat -c %a "$SOCKET") == 600 ]]
    refused 1 "another adapter serves it" --socket "$SOCKET"
    kill -KILL "$(pid_of adapter)"
    finish adapter || true
    start_adapter
    kill -TERM "$(pid_of adapter)"
    finish adapter
    [[ ! -e $SOCKET ]]
}

@test "a second client is turned away, and one that talks nonsense is dropped" {
    start_adapter
    spawn first socat -d -d -u "UNIX:$SOCKET" -
    wait_until grep -q "starting data transfer" first.log
    timeout "$DEADLINE" socat -u "UNIX:$SOCKET" -
    grep "turned a client away" adapter.log
    kill "$(pid_of first)"
    wait_until sh -c "echo 'this is not vfio-user' | socat -u - 'UNIX:$SOCKET'; grep 'dropped the client' adapter.log"
}

@test "the control socket answers each line" {
    start_adapter --control "$RNIC_RUNTIME_DIR/control"
    json_is '.remaining == 3' control '{"command":"fault-pf","reply":"late","count":3}'
    json_is '.error.message | test("JSON object")' control 'late'
    [[ $(control $'{"command":"fault-pf"}\r\n{"command":"fault-pf"}' | grep -c remaining) == 2 ]]
}

@test "the trace has a program's commands and WQEs, and a changed field shows in a comparison" {
    local folder=$RNIC_SOURCE/tests/guest/stock
    "$folder/trace-ours" trace.json
    jq -se '[.[] | select(.command == "add_pages") | .status] == [261, 0]' trace.json
    jq -c 'if .wqe == "sq" then .bytes |= .[:24] + "ff" + .[26:] else . end' trace.json >changed.json
    run -0 jq -rn -L "$folder" --slurpfile linux trace.json --slurpfile ours changed.json \
        --arg listed 'create_pd flags 0 1' -f "$folder/compare.jq"
    contains "$output" "not explained: sq_wqe sequence 13 255"
    contains "$output" "listed, but not found: create_pd flags 0 1"
}
