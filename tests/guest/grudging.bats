# Linux's drivers and then rnicd on a function that gives the least that Linux can work with.

load vfio/link
load stock/drivers

setup() {
    rnic_setup
}

teardown() {
    rnic_teardown
}

@test "Linux's drivers bind, and carry every byte" {
    load_stock_drivers
    reaches_host
    verbs-script mana_0 "$(stock_gid)"
    on_host keep_trace linux
    stock_bytecheck -n 10 --events
    stock_pair 18515 ibv_rc_pingpong -d mana_0 -g "$(stock_gid)" -c -n 20 -e
    stock_drivers_are_quiet
}

@test "rnicd brings the function up, and rings its doorbells, as Linux does" {
    rnicctl pci bind "$FUNCTION" --force
    add_synthetic_interface
    start_daemon
    on_host keep_trace between
    add_link
    rnicctl run -- verbs-script mana0 0
    wait_until json_is '. == []' rnicctl -j resource show
    on_host keep_trace ours
    run -0 on_host compare_traces
    [[ $output =~ ^compared\ [1-9][0-9]+\ commands,\ [1-9][0-9]+\ doorbells$ ]]
    echo "# $output" >&3
}
