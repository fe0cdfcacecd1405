# Unmodified mana and mana_ib come back from each kind of reset. Then the guest reboots.

load lab/guest
load stock/drivers

carries_traffic() {
    configure_stock_interface
    reaches_host
    stock_bytecheck -n 5
    kernel_log_is_clean
}

has_carrier() {
    [[ $(<"/sys/class/net/$(stock_interface)/carrier") == "$1" ]]
}

@test "the drivers bind and carry traffic in boot $LAB_BOOT" {
    load_stock_drivers
    carries_traffic
    stock_drivers_are_quiet
}

# The second boot shows only that the function was reset.
((LAB_BOOT == 1)) || return 0

@test "link events change the carrier" {
    on_host raise link-down
    wait_until has_carrier 0
    on_host raise link-up
    wait_until has_carrier 1
}

@test "servicing takes the RDMA device away and brings it back" {
    on_host raise rdma-suspend
    wait_until test ! -e /sys/class/infiniband/mana_0
    reaches_host
    on_host raise rdma-resume
    carries_traffic
}

@test "a function-level reset leaves a function that binds again" {
    local function
    function=$(mana_functions)
    echo "$function" >/sys/bus/pci/drivers/mana/unbind
    echo flr >"/sys/bus/pci/devices/$function/reset_method"
    echo 1 >"/sys/bus/pci/devices/$function/reset"
    echo "$function" >/sys/bus/pci/drivers/mana/bind
    carries_traffic
}

@test "the drivers start over when the device asks for a reset" {
    on_host raise reset-request
    wait_until test ! -e /sys/class/infiniband/mana_0
    carries_traffic
}
