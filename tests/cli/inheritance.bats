#!/usr/bin/env bats
# The private daemon is shared, so no run's settings may reach another run through it.
# shellcheck disable=SC2016 # the programs' shells expand these

load helpers

HOLD=(rnicctl run -- sh -c 'echo held && exec sleep 3600')

# processes [PREFIX...]: prints the pids of the daemon and the adapter that a run gets.
processes() {
    "$@" rnicctl run -- sh -c 'pid=$(rnicctl -j status | jq .pid); echo $pid $(pgrep -P $pid)'
}

print_settings() {
    local pid pids
    pid=$(rnicctl -j status | jq .pid)
    pids=("$pid" "$(pgrep -P "$pid")") || return
    for pid in "${pids[@]}"; do
        grep -E '^(Umask|SigBlk|SigIgn|Cpus_allowed|THP_enabled):' "/proc/$pid/status"
        cat "/proc/$pid/"{limits,oom_score_adj,personality}
        readlink "/proc/$pid/cwd"
        ps -o ni=,cls= -p "$pid"
        ionice -p "$pid"
        tr '\0' '\n' <"/proc/$pid/environ" | sed 's/=.*//'
    done
}

# Prints the settings of the daemon and the adapter that a run gets, while that run keeps them.
settings() {
    rnicctl run -- bash -ec "$(declare -f print_settings); print_settings"
}

stop_daemon() {
    local pid
    pid=$(rnicctl run -- rnicctl -j status | jq -e .pid)
    kill "$pid"
    wait_until is_gone "$pid"
}

# hold NAME PREFIX...
hold() {
    spawn "$1" "${@:2}" "${HOLD[@]}"
    wait_until grep -qx held "$1.log"
}

@test "the daemon and the adapter take no setting from the run that starts them" {
    need taskset chrt ionice choom prlimit setarch pgrep
    hold plain env
    expected=$(settings)
    stop_daemon
    cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    umask 077
    hold odd taskset -c "$cpu" chrt --batch 0 ionice -c 3 choom -n 1000 -- setarch -R \
        prlimit --cpu=1: --fsize=1000000: --nofile=100: --stack=1000000: --memlock=0: \
        env --ignore-signal=HUP,USR1 --block-signal=USR2 MALLOC_PERTURB_=1
    diff <(echo "$expected") <(settings)
}

@test "an idle daemon gives way to a run with higher limits or priority" {
    need chrt prlimit pgrep
    hold plain env
    expected=$(settings)
    for confine in "nice -n 7" "chrt --idle 0" "prlimit --cpu=100" "prlimit --nofile=1024"; do
        stop_daemon
        # shellcheck disable=SC2086 # a command and its options
        $confine rnicctl run true
        run -0 settings
        diff <(echo "$expected") - <<<"$output"
    done
}

@test "a run never shares a daemon that another run's limit could end" {
    need prlimit pgrep ibv_rc_pingpong
    ((EUID != 0)) || skip "root's daemon raises its limits"
    mkfifo go
    spawn limited prlimit --cpu=100 rnicctl run -- sh -c 'echo held && cat go && ibv_devinfo'
    wait_until grep -qx held limited.log
    first=$(rnicctl -j status | jq -e .pid)
    [[ $(processes prlimit --cpu=100) == "$first "* ]]

    hold free env
    contains "$(<free.log)" "an earlier run's limit on CPU time"
    read -r daemon adapter < <(processes)
    ((daemon != first))
    [[ $(prlimit --cpu --noheadings --raw -o HARD --pid "$adapter") == "$(ulimit -Ht)" ]]
    [[ $(processes prlimit --cpu=1) == "$daemon $adapter" ]]

    # The first keeps its device, and takes nothing with it when it goes.
    echo >go
    finish limited
    grep -q PORT_ACTIVE limited.log
    wait_until is_gone "$first"
    [[ $(processes) == "$daemon $adapter" ]]
    rnic_pair ibv_rc_pingpong -g 0 -e -n 10
}

@test "a server in the background at a higher niceness meets its client" {
    need ibv_rc_pingpong
    port=$(free_port)
    command=(rnicctl run -- ibv_rc_pingpong -g 0 -e -n 10 -p "$port")
    pair "$port" nice -n 5 "${command[@]}" --- "${command[@]}" 127.0.0.1
}
