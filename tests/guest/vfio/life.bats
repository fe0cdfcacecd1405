# A function's life under kernel VFIO: who may have it, reset, deaths, and giving it back.

load link

setup() {
    rnic_setup
    add_synthetic_interface
    rnicctl pci bind "$FUNCTION" "${BIND_OPTIONS[@]}"
}

teardown() {
    rnic_teardown
    wait_until function_is_closed
    kernel_log_is_clean
}

@test "a function that is not bound, absent or not MANA is refused with the cure" {
    rnicctl pci unbind "$FUNCTION"
    start_daemon
    refused "run \`rnicctl pci bind $FUNCTION${BIND_OPTIONS[*]:+ ${BIND_OPTIONS[*]}}\`" add_link
    FUNCTION=0000:00:00.0 refused "is 8086:29c0, not a MANA virtual function" add_link
    FUNCTION=7f:00.0 refused "there is no PCI function 7f:00.0" add_link
}

@test "a daemon with no access to the nodes is told whose access is missing" {
    start_daemon "${AS_NOBODY[@]}"
    refused "give user 65534 access to it" add_link
}

@test "a daemon with too little locked memory is told its limit" {
    start_daemon prlimit --memlock=65536 setpriv --bounding-set -ipc_lock
    refused "the locked-memory limit of rnicd" add_link
    contains "$output" LimitMEMLOCK=
}

@test "a function serves one link, which may name it briefly" {
    start_daemon
    FUNCTION=1:0.0 add_link
    refused "is in use by another link or process" \
        rnicctl link add second type vfio pci "$FUNCTION" "${LINK_OPTIONS[@]}"
    rnicctl selftest mana0
}

@test "a reset is fatal to programs, and the function works again" {
    start_daemon
    add_link
    before=$(pinned_pages)
    start_busy_program
    rnicctl dev reset mana0
    program_fails_cleanly
    rnicctl selftest mana0
    wait_until pinned_pages_are -eq "$before"
}

@test "after the daemon is killed, its programs let go and a new one takes over" {
    before=$(pinned_pages)
    start_daemon
    add_link
    start_busy_program
    kill -KILL "$(pid_of daemon)"
    program_fails_cleanly
    wait_until pinned_pages_are -eq "$before"
    start_daemon
    add_link
    rnicctl selftest mana0
}

@test "the kernel gets the function back when it asks, from the daemon and its programs" {
    before=$(pinned_pages)
    start_daemon
    add_link
    start_busy_program
    refused "is in use; delete its link, or add --force" rnicctl pci unbind "$FUNCTION"
    json_is '.driver == null' rnicctl -j pci unbind "$FUNCTION" --force
    program_fails_cleanly
    json_is 'map(.state) == ["waiting"]' rnicctl -j dev show
    pinned_pages_are -eq "$before"
    rnicctl pci bind "$FUNCTION" "${BIND_OPTIONS[@]}"
    wait_until rnicctl selftest mana0
}
