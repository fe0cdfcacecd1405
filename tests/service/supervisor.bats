# What the daemon says to a supervisor. The guest's systemd check has the real one.

load ../cli/helpers

@test "the daemon reports readiness with its devices, feeds the watchdog, and says when it stops" {
    spawn supervisor socat -u "UNIX-RECV:$RNIC_RUNTIME_DIR/notify" -
    wait_until test -S "$RNIC_RUNTIME_DIR/notify"
    printf '[link %s]\n' first second >rnicd.conf
    spawn daemon env NOTIFY_SOCKET="$RNIC_RUNTIME_DIR/notify" WATCHDOG_USEC=200000 rnicd -c rnicd.conf
    wait_until grep -q READY=1 supervisor.log
    grep -q 'STATUS=first running, second running$' supervisor.log
    wait_until grep -Eq 'READY=1.*(WATCHDOG=1){2}' supervisor.log
    adapter=$(rnicctl -j dev show first | jq '.[0].adapter_pid')
    kill "$(pid_of daemon)"
    finish daemon
    wait_until grep -q STOPPING=1 supervisor.log
    is_gone "$adapter"
    [[ ! -e $RNIC_RUNTIME_DIR/rnicd.sock ]]
}

@test "programs hear of their device's end when the daemon is stopped" {
    start_rnicd
    spawn watcher rnicctl run -- stdbuf -oL ibv_asyncwatch
    wait_until grep -q 'async event FD' watcher.log
    kill -INT "$(pid_of daemon)"
    finish daemon
    wait_until grep -q IBV_EVENT_DEVICE_FATAL watcher.log
}
