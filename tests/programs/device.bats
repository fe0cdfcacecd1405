#!/usr/bin/env bats
# Debian's own tools find the device, with no daemon running beforehand.

load ../support/helpers

@test "ibv_devices lists rnic0" {
    need ibv_devices
    run -0 rnicctl run -- ibv_devices
    contains "$output" rnic0
}

@test "ibv_devinfo shows an active Ethernet port with a usable GID 0, in both modes" {
    need ibv_devinfo
    local mode
    for mode in extended native; do
        run -0 "$RNIC_SOURCE/tests/support/on-device" "$mode" ibv_devinfo -v -d rnic0
        [[ $output =~ state:[[:space:]]+PORT_ACTIVE ]]
        [[ $output =~ link_layer:[[:space:]]+Ethernet ]]
        [[ $output =~ GID\[\ +0\]:[[:space:]]+::ffff:127\.0\.0\.1,\ RoCE\ v2 ]]
    done
}

@test "ibv_asyncwatch reports the port going down and coming back" {
    need ibv_asyncwatch
    spawn watch rnicctl run -- ibv_asyncwatch -d rnic0
    wait_until grep -q "async event FD" watch.log
    rnicctl fault rnic0 link down
    wait_until grep -q "IBV_EVENT_PORT_ERR.*port 1" watch.log
    rnicctl fault rnic0 link up
    wait_until grep -q "IBV_EVENT_PORT_ACTIVE.*port 1" watch.log
}
