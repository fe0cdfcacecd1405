# Other people's text stays text, and colour is only for terminals.
# shellcheck disable=SC2016

load helpers

NAME=$'a"b\\\e[31m\xff\n$(x)'
ESCAPED='a"b\\x1b[31m\xff\x0a$(x)'

# is_text FILE: it is UTF-8, with no control character but the newline.
is_text() {
    iconv -f UTF-8 -t UTF-8 "$1" >/dev/null && ! LC_ALL=C grep -n '[[:cntrl:]]' "$1"
}

@test "a process's name is escaped in tables, JSON, events, explanations, metrics and the log" {
    start_rnicd '[daemon]' 'log_level = debug'
    start_monitor events
    start_monitor json-events -j
    run -1 rnicctl run -- holder "$NAME" overrun
    echo "$output" >run.out
    start_holder holder "$NAME" idle
    for line in resource 'resource show '{qp,mr,cm_id} 'stats qp all' explain 'top --count 1 --interval 1ms'; do
        read -ra words <<<"$line"
        rnicctl "${words[@]}" >"$line.out"
        rnicctl -j "${words[@]}" >"$line.json"
    done
    wait_until grep -q "pid $HOLDER_PID" events.log
    wait_until grep -q "pid $HOLDER_PID" json-events.log
    grep '^{' json-events.log >events.json
    for file in *.out events.log daemon.log; do
        is_text "$file"
        grep -qF "$ESCAPED" "$file" || fail "$file lacks the name"
    done
    for file in *.json; do
        is_text "$file"
        [[ $(jq -r '.. | .command? // empty' "$file" | sort -u) == "$ESCAPED" ]]
    done
    contains "$(rnicctl stats --prometheus)" 'command="a\"b\\\\x1b[31m\\xff\\x0a$(x)",kind="qp"} 2'
}

@test "a link cannot have such a name, and the refusal is text" {
    start_rnicd
    for name in 'a"b' $'a\e[31m' $'a\xff' 'a b' ../a $'a\nb' ''; do
        run ! rnicctl link add "$name" type soft
        [[ $output == *"cannot name a link"* || $output == *"must be valid UTF-8"* ]]
        echo "$output" >message
        is_text message
        printf '[link %s]\n' "$name" >bad.conf
        run -1 rnicd --check-config bad.conf
        echo "$output" >message
        is_text message
    done
}

@test "an interface's name is escaped" {
    need_namespaces
    # shellcheck disable=SC2016
    unshare -Urn sh -ec 'ip link set lo name "$0"; ip link set "$0" up
        rnicctl run --netdev "$0" sh -c "rnicctl link; rnicctl gid; rnicctl query; rnicctl -j link"' \
        $'a"\e[1m' >listing
    is_text listing
    grep -qF 'a"\x1b[1m' listing
}

@test "a socket's path is escaped" {
    RNIC_RUNTIME_DIR=$RNIC_RUNTIME_DIR/$'\e[1m' rnicctl run sh -c 'rnicctl status; rnicctl doctor' >listing
    is_text listing
}

@test "colour is used on a terminal, and never with NO_COLOR or in a pipe" {
    start_rnicd
    [[ $(on_terminal 'rnicctl link' </dev/null) == *$'\e[32mACTIVE'* ]]
    [[ $(on_terminal 'NO_COLOR=1 rnicctl link' </dev/null) != *$'\e'* ]]
    [[ $(TERM=xterm rnicctl link) != *$'\e'* ]]
}
