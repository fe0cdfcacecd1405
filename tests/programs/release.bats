#!/usr/bin/env bats
# What a program holds is released however it ends, and an idle stack costs nothing.

load ../support/helpers

# Starts a pair of programs that run until they are stopped.
start_pair() {
    local port
    port=$(free_port)
    spawn server rnicctl run -- bytecheck -p "$port" --events
    spawn client rnicctl run -- bytecheck -p "$port" --events --rounds 1000000000 --qps 3 127.0.0.1
    wait_until json_is 'map(select(.state == "RTS")) | length == 6' rnicctl -j resource show qp
}

# program_of NAME: the pid of the program under a spawned `rnicctl run`.
program_of() {
    pgrep -g "$(pid_of "$1")" -x bytecheck
}

kill_each_side() {
    local side
    for side in server client; do
        start_pair
        kill -KILL "$(program_of "$side")"
        wait_until json_is '. == []' rnicctl -j resource show
        json_is '. == []' rnicctl -j resource show qp
        json_is '. == []' rnicctl -j resource show mr
    done
    rnicctl run -- bytecheck --pair --rounds 5
}

@test "nothing is held after kill -9 of either side" {
    hold_daemon
    kill_each_side
}

@test "nothing is held after kill -9 of either side without extensions" {
    hold_daemon --no-extensions
    kill_each_side
}

# Prints the nanoseconds that all threads of these processes have run.
cpu_time() {
    local pid
    for pid in "$@"; do
        cat "/proc/$pid"/task/*/schedstat
    done | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

@test "with connected programs that are idle, the whole stack uses under 1% of a core" {
    start_pair
    kill -STOP "$(program_of client)"
    local pids before
    mapfile -t pids < <(
        rnicctl -j status | jq -e .pid
        rnicctl -j dev show | jq -e '.[0].adapter_pid'
        program_of server
        pid_of server
    )
    ((${#pids[@]} == 4))
    before=$(cpu_time "${pids[@]}")

    # This is the span that is measured, not a wait for something.
    sleep 3
    local used=$(($(cpu_time "${pids[@]}") - before))
    ((before > 0 && used < 30000000)) || fail "$used ns in 3 s"
}
