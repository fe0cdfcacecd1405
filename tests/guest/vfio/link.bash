# Gives a guest check a system daemon that drives the model through kernel VFIO, as mana0.
# shellcheck disable=SC2034,SC2119,SC2120 # the tests use these variables, and give the arguments

load "$RNIC_SOURCE/tests/guest/lab/guest"

FUNCTION=0000:01:00.0
AS_NOBODY=(setpriv --reuid nobody --regid nogroup --clear-groups)

# The check's name says how the function is to be reached.
case $LAB_CHECK in
iommufd) BUS=iommufd BIND_OPTIONS=() LINK_OPTIONS=() ;;
no-iommu) BUS=no-iommu BIND_OPTIONS=(--no-iommu) LINK_OPTIONS=(iommu none) ;;
*) BUS=type1 BIND_OPTIONS=() LINK_OPTIONS=() ;;
esac

# On Azure the addresses are those of a synthetic interface that has the function's MAC.
add_synthetic_interface() {
    [[ ! -e /sys/class/net/synthetic ]] || return 0
    modprobe dummy 2>/dev/null || true # the second kernel has it built in
    ip link add synthetic address 02:00:00:00:00:01 mtu 9000 type dummy
    ip address add 198.51.100.1/24 dev synthetic
    ip link set synthetic up
}

# start_daemon [PREFIX...]: the daemon has no link yet.
start_daemon() {
    printf '[daemon]\n' >"$RNIC_RUNTIME_DIR/rnicd.conf"
    chmod 777 "$RNIC_RUNTIME_DIR"
    spawn daemon "$@" rnicd --config "$RNIC_RUNTIME_DIR/rnicd.conf"
    wait_until rnicctl link show rnic0
    rnicctl link delete rnic0
}

add_link() {
    rnicctl link add mana0 type vfio pci "$FUNCTION" "${LINK_OPTIONS[@]}" "$@"
}

# For a file whose tests share one daemon.
start_shared_link() {
    export BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR
    rnic_setup
    add_synthetic_interface
    rnicctl pci bind "$FUNCTION" "${BIND_OPTIONS[@]}"
    start_daemon
    add_link
    export RNIC_SOCKET=$RNIC_RUNTIME_DIR/rnicd.sock
}

stop_shared_link() {
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR
    RNIC_RUNTIME_DIR=$(dirname "$RNIC_SOCKET")
    rnicctl link delete mana0
    rnic_teardown
    kernel_log_is_clean
}

function_is_closed() {
    [[ $(<"/sys/bus/pci/devices/$FUNCTION/enable") == 0 ]]
}

# Prints how many pages are pinned for DMA, by anyone.
pinned_pages() {
    sysctl -q vm.stat_refresh=1
    awk '/^nr_foll_pin_acquired/ { n += $2 } /^nr_foll_pin_released/ { n -= $2 } END { print n }' /proc/vmstat
}

# pinned_pages_are OPERATOR COUNT
pinned_pages_are() {
    local now
    now=$(pinned_pages)
    test "$now" "$1" "$2" || fail "$now pages are pinned, which is not $1 $2"
}

# refused PART COMMAND...: the command fails, and says that.
refused() {
    run ! "${@:2}"
    # shellcheck disable=SC2154
    contains "$output" "$1"
}

start_busy_program() {
    spawn program rnicctl run -- bytecheck --pair --events --rounds 1000000000
    wait_until json_is 'map(select(.state == "RTS")) | length == 2' rnicctl -j resource show qp
}

# It fails by itself: no signal ends it.
program_fails_cleanly() {
    local status=0
    finish program || status=$?
    ((status == 1))
}
