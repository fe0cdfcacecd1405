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

# Prints the descriptors and shared mappings that the daemon and the adapter hold.
holdings() {
    local pid
    for pid in "$DAEMON_PID" "$(adapter_pid)"; do
        echo "$(find "/proc/$pid/fd" -type l | wc -l) descriptors," \
            "$(grep -c 'memfd:' "/proc/$pid/maps") mappings"
    done
}

# holdings_are TEXT
holdings_are() {
    local now
    now=$(holdings)
    [[ $now == "$1" ]] || fail "held at first: $1"$'\n'"held now: $now"
}

assert_released() {
    wait_until json_is '. == []' rnicctl -j resource show
    wait_until holdings_are "$1"
    json_is .healthy rnicctl -j status
}

# scenario PART_OF_A_NAME: runs that test of the program "clients".
scenario() {
    rnicctl run -- "$RNIC_BUILD/tests/clients/clients" "$1"
}
