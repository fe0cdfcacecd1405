# `rnicctl run`, and the life of the private daemon.
# shellcheck disable=SC2016 # the programs' shells expand these

load helpers

daemon_pid() {
    rnicctl -j status | jq -e .pid
}

@test "the program keeps its words, input, output and status" {
    run -7 rnicctl run sh -c 'cat; printf "[%s]" "$@"; exit 7' sh -j '' 'a b' --help <<<in
    [[ $output == $'in\n[-j][][a b][--help]' ]]
    run -127 rnicctl run -- no-such-program
    contains "$output" "cannot run no-such-program"
    run -126 rnicctl run -- /
    run -143 rnicctl run -- sh -c 'kill $$'
}

@test "signals reach the program, and it dies with a run that is killed" {
    spawn program rnicctl run -- sh -c 'trap "echo got" USR1; echo $$; while :; do sleep 0.05; done'
    wait_until test -s program.log
    kill -USR1 "$(pid_of program)"
    wait_until grep -q got program.log
    kill -KILL "$(pid_of program)"
    wait_until is_gone "$(head -n 1 program.log)"
}

@test "the daemon holds none of its starter's descriptors, and goes after the last run" {
    daemon=$(rnicctl run -- rnicctl -j status 9>starter | jq .pid)
    [[ $(ls -l "/proc/$daemon/fd" 2>&1) != *starter* ]]
    wait_until is_gone "$daemon"
    [[ -z $(find "$RNIC_RUNTIME_DIR" -type s -o -name '*.sysfs') ]]
}

@test "many runs that start at once share one daemon" {
    for i in {1..24}; do
        spawn "run-$i" rnicctl run -- sh -c 'rnicctl -j status && ibv_devices && exec sleep 3600'
    done
    for i in {1..24}; do
        wait_until grep -q '^ *rnic0' "run-$i.log"
    done
    json_is 'length == 24 and (map(.pid) | unique | length == 1)' jq -s . <(grep -h '^{' run-*.log)
}

@test "a killed daemon's socket does not stop the next run" {
    hold_daemon
    first=$(daemon_pid)
    kill -KILL "$first"
    wait_until is_gone "$first"
    [[ -n $(find "$RNIC_RUNTIME_DIR" -type s) ]]
    contains "$(rnicctl run ibv_devices)" rnic0
}

@test "a run that meets a stopping daemon starts another" {
    for _ in 1 2 3 4 5; do
        rnicctl run -- sh -c 'kill "$(rnicctl -j status | jq .pid)"'
        rnicctl run true
    done
}

# The daemon wakes to a connection and then a signal, so it reads the request when it is stopping.
@test "a run that a daemon accepts just before it stops starts another" {
    need ss
    hold_daemon
    first=$(daemon_pid)
    socket=$(find "$RNIC_RUNTIME_DIR" -type s)
    kill -STOP "$first"
    wait_until grep -q '^State:.T' "/proc/$first/status"
    spawn late rnicctl run --private -- sh -c 'ibv_devices && rnicctl -j status'
    wait_until has_a_connection_waiting "$socket"
    wait_until grep -q '^State:.S' "/proc/$(pid_of late)/status"
    kill -TERM "$first"
    kill -CONT "$first"
    finish late
    grep -q rnic0 late.log
    json_is ".pid != $first" grep '^{' late.log
}

@test "an idle daemon's device is changed to suit a run, and a busy one's is not" {
    json_is '.[0] | .extensions == false and .max_page_size == 4096' \
        rnicctl run --no-extensions --max-page-size 4K rnicctl -j dev show
    wait_until json_is '.[0].extensions' rnicctl run rnicctl -j dev show
    hold_daemon
    refuses 1 "differs in --no-extensions; let them finish" run --no-extensions true
    refuses 1 "differs in --netdev" run --netdev lo true
}

@test "a system daemon is used unless a private one is asked for" {
    start_rnicd
    json_is '.private == false' rnicctl run rnicctl -j status
    json_is '.private' rnicctl run --private rnicctl -j status
}

@test "a run inside a run adds nothing to the environment" {
    outer=$(rnicctl run env | grep -E '^(LD_|RNIC_SOCKET)')
    [[ $outer == *LD_PRELOAD=*librnic.so* ]]
    [[ $(rnicctl run rnicctl run env | grep -E '^(LD_|RNIC_SOCKET)') == "$outer" ]]
}

@test "a runtime folder that cannot be used is named" {
    mkdir -m 777 "$RNIC_RUNTIME_DIR/rnic"
    run -4 env -u RNIC_RUNTIME_DIR XDG_RUNTIME_DIR="$RNIC_RUNTIME_DIR" rnicctl run true
    contains "$output" "is not a folder of yours alone"
    RNIC_RUNTIME_DIR=$PWD/no/such refuses 1 "cannot make $PWD/no/such" run true
    RNIC_RUNTIME_DIR=$PWD/$(printf '%0100d' 0) refuses 1 "a shorter path" run true
}

@test "a daemon that cannot start is quoted, and a missing interface named" {
    RNIC_LOG_LEVEL=loud refuses 3 "'loud' is not a log level" run true
    refuses 1 "nosuch0" run --netdev nosuch0 true
}
