# The host services a function under traffic, and the link comes back with nobody's help.

load vfio/link

# udev has the package's rules, and also loads mana for a function that appears.
setup_file() {
    mkdir -p /run/udev/rules.d
    sed "s|@bindir@|$RNIC_BUILD/src/cli|" "$RNIC_SOURCE/dist/70-rnic.rules.in" >/run/udev/rules.d/70-rnic.rules
    /usr/lib/systemd/systemd-udevd --daemon --resolve-names=never &>"$LAB_SHARE/udev.log" 3>&-
    start_shared_link
    rnicctl link delete mana0
    add_link group nogroup
}

teardown_file() {
    udevadm control --exit # it holds descriptors for which bats would wait
    stop_shared_link
}

teardown() {
    cp "$BATS_FILE_TMPDIR/daemon.log" "$LAB_SHARE/"
}

state_is() {
    json_is ".[0].state == \"$1\"" rnicctl -j dev show mana0
}

# The kernel does as for a host's ejection. QEMU 11 aborts if it has to delete a vfio-user device.
unplug() {
    echo 1 >"/sys/bus/pci/devices/$FUNCTION/remove"
    [[ ! -e /sys/bus/pci/devices/$FUNCTION ]]
}

plug() {
    echo 1 >/sys/bus/pci/rescan
}

# interrupt_traffic COMMAND...: a busy program fails by itself.
interrupt_traffic() {
    cd "$BATS_TEST_TMPDIR" || return
    start_busy_program
    "$@"
    program_fails_cleanly
}

# Only the link's group lets this user in.
link_is_back_with_its_settings() {
    wait_until state_is running
    "${AS_NOBODY[@]}" rnicctl selftest mana0
}

@test "the function is unplugged and returned, twice" {
    for _ in 1 2; do
        interrupt_traffic unplug
        state_is waiting
        wait_until pinned_pages_are -eq 0
        plug
        link_is_back_with_its_settings
    done
}

@test "RDMA is suspended and resumed" {
    interrupt_traffic on_host raise rdma-suspend
    wait_until state_is suspended
    on_host raise rdma-resume
    link_is_back_with_its_settings
}

@test "the host reconfigures the function, and asks for its reset" {
    for event in reconfigure reset-request; do
        interrupt_traffic on_host raise $event
        link_is_back_with_its_settings
    done
}

@test "a function that comes later than its boot unit and the daemon is taken" {
    rnicctl link delete mana0
    rnicctl pci unbind "$FUNCTION"
    unplug
    rnicctl pci bind "$FUNCTION" --force --or-later
    cd "$BATS_FILE_TMPDIR"
    kill "$(<daemon.spawned)"
    wait_until is_gone "$(<daemon.spawned)"
    printf '%s\n' '[link mana0]' 'type = vfio' "pci = $FUNCTION" 'group = nogroup' >late.conf
    RNIC_RUNTIME_DIR=${RNIC_SOCKET%/*} BATS_TEST_TMPDIR=$PWD spawn daemon rnicd --config late.conf
    wait_until grep -q "there is no PCI function" daemon.log
    plug
    link_is_back_with_its_settings
}
