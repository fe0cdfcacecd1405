# Starts a system daemon of the test's own, and checks that it ends as it began.

# start_daemon [LINE OF CONFIGURATION...]
start_daemon() {
    printf '%s\n' "$@" >rnicd.conf
    spawn daemon rnicd --config rnicd.conf
    wait_until json_is '.[0].state == "ACTIVE"' rnicctl -j link show
    DAEMON_PID=$(pid_of daemon)
    ADAPTER_PID=$(adapter_pid)
    export DAEMON_PID ADAPTER_PID
}

adapter_pid() {
    rnicctl -j dev show | jq -e '.[0].adapter_pid'
}

# Prints how many descriptors and shared mappings the daemon holds, and then the adapter.
holdings() {
    local pid
    for pid in "$DAEMON_PID" "$(adapter_pid)"; do
        find "/proc/$pid/fd" -type l | wc -l
        grep -c memfd: "/proc/$pid/maps"
    done | paste -s
}

# holds_at_most HOLDINGS: not exactly, since a count may include the connection of our own query.
holds_at_most() {
    local before now i
    read -ra before <<<"$1"
    read -ra now < <(holdings)
    for i in 0 1 2 3; do
        ((${#now[@]} == 4 && now[i] <= before[i])) || fail "held $1 at first, and now ${now[*]}" || return
    done
}

assert_released() {
    wait_until json_is '. == []' rnicctl -j resource show
    wait_until holds_at_most "$1"
    json_is .healthy rnicctl -j status
}

# scenario PART_OF_A_NAME...: runs those tests of the program "clients".
scenario() {
    rnicctl run -- "$RNIC_BUILD/tests/clients/clients" "$@"
}
