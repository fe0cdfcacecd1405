#!/usr/bin/env bats
# `rnicctl pci` and rnicd's checks of a function, on a made-up sysfs. The guest has the real one.

load ../support/helpers

MANA=7870:00:00.0
DEVICES=sys/bus/pci/devices
DRIVERS=sys/bus/pci/drivers

# add_function ADDRESS [DRIVER [GROUP [DEVICE_ID]]]
add_function() {
    mkdir -p "$DEVICES/$1"
    echo 0x1414 >"$DEVICES/$1/vendor"
    echo "${4:-0x00ba}" >"$DEVICES/$1/device"
    touch "$DEVICES/$1/driver_override"
    set_driver "$1" "${2:-}"
    [[ -n ${3:-} ]] || return 0
    mkdir -p "sys/groups/$3/devices/$1"
    ln -s "$PWD/sys/groups/$3" "$DEVICES/$1/iommu_group"
}

set_driver() {
    rm -f "$DEVICES/$1/driver"
    [[ -z $2 ]] || ln -s "$PWD/$DRIVERS/$2" "$DEVICES/$1/driver"
}

# play_kernel FROM TO: takes one unbind from a driver, and gives the function to another at the probe.
play_kernel() {
    rm "$DRIVERS/$1/unbind" sys/bus/pci/drivers_probe
    mkfifo "$DRIVERS/$1/unbind" sys/bus/pci/drivers_probe
    export -f set_driver
    export DEVICES DRIVERS
    spawn kernel bash -ec "grep -x $MANA $DRIVERS/$1/unbind; set_driver $MANA '$2'
        grep -x $MANA sys/bus/pci/drivers_probe"
}

# refused STATUS PART COMMAND...
refused() {
    run "-$1" "${@:3}"
    contains "$output" "$2"
}

pci() {
    "${IN_SYSFS[@]}" rnicctl pci "$@"
}

setup() {
    rnic_setup
    need_namespaces
    # shellcheck disable=SC2016
    IN_SYSFS=(unshare -Urm sh -c 'mount --bind sys /sys && mount -t tmpfs run /run && exec "$@"' sh)
    mkdir -p $DEVICES $DRIVERS/{mana,vfio-pci,nvme}
    touch $DRIVERS/{mana,vfio-pci}/unbind sys/bus/pci/drivers_probe
}

@test "only MANA functions are listed" {
    refused 0 "there is no MANA function" pci list
    add_function $MANA vfio-pci 3
    add_function 0000:00:01.0 nvme 4 0x00a9
    json_is "map([.address, .driver, .iommu_group, .iommu, .in_use]) ==
        [[\"$MANA\", \"vfio-pci\", 3, \"type1\", false]]" pci list -j
}

@test "an address may be typed in any reasonable way, unless that makes it ambiguous" {
    add_function a0b1:0c:00.0 vfio-pci 3
    for address in A0B1:0C:00.0 c:0.0 $' 0000a0b1:0c:00.0\r'; do
        json_is '.address == "a0b1:0c:00.0"' pci bind -j "$address"
    done
    for address in '' eth0 0c:00 0c:20.0 0c:00.8 '*:0c:00.0' ../a0b1:0c:00.0; do
        refused 2 "is not a PCI address" pci bind "$address"
    done
    refused 1 "there is no PCI function" pci bind 0d:00.0
    add_function 7870:0c:00.0
    refused 2 "could be 7870:0c:00.0 or a0b1:0c:00.0" pci bind 0c:00.0
}

@test "a function goes to vfio-pci, with force if its interface is up" {
    add_function $MANA mana 3
    mkdir -p $DEVICES/$MANA/net/enP1s1
    echo 0x1803 >$DEVICES/$MANA/net/enP1s1/flags
    refused 1 "is the interface enP1s1, which is up" pci bind $MANA
    ln -s ../eth0 $DEVICES/$MANA/net/enP1s1/master
    refused 1 "carries the traffic of eth0" pci bind $MANA
    play_kernel mana vfio-pci
    json_is '.driver == "vfio-pci"' pci bind -j $MANA --force
    finish kernel
    [[ $(<$DEVICES/$MANA/driver_override) == vfio-pci ]]
}

@test "a function goes back to the kernel, with force if it is open" {
    add_function $MANA vfio-pci 3
    echo 1 >$DEVICES/$MANA/enable
    refused 1 "delete its link" pci unbind $MANA
    play_kernel vfio-pci ''
    refused 0 "now has no driver" pci unbind $MANA --force
    finish kernel
}

@test "a function that vfio-pci will not take is not left waiting for it" {
    add_function $MANA '' 3
    refused 1 "vfio-pci would not take" pci bind $MANA
    [[ -z $(<$DEVICES/$MANA/driver_override) ]]
}

@test "each obstacle to binding names its cure" {
    add_function $MANA mana
    refused 1 "has no IOMMU group" pci bind $MANA
    refused 1 "CONFIG_VFIO_NOIOMMU" pci bind $MANA --no-iommu
    add_function 0000:01:00.0 mana 4
    add_function 0000:01:00.1 nvme 4 0x00a9
    refused 1 "is 1414:00a9, not a MANA" pci bind 0000:01:00.1
    refused 1 "with 0000:01:00.1, which the driver nvme has" pci bind 0000:01:00.0
    refused 1 "leave out --no-iommu" pci bind 0000:01:00.0 --no-iommu
    [[ ! -s $DRIVERS/mana/unbind ]]
}

@test "each obstacle to a link names its cure" {
    add_function 0000:01:00.0
    add_function 0000:02:00.0 vfio-pci 2
    echo vfio-noiommu >sys/groups/2/name
    add_function 0000:03:00.0 vfio-pci 3
    add_function 0000:03:00.1 nvme 3 0x00a9
    add_function 0000:04:00.0 mana 4
    add_function 0000:05:00.0 vfio-pci 5
    spawn daemon "${IN_SYSFS[@]}" rnicd
    wait_until rnicctl link show rnic0
    add=(rnicctl link add mana0 type vfio pci)
    refused 1 "has no IOMMU group" "${add[@]}" 1:0.0
    refused 4 "is in no-IOMMU mode" "${add[@]}" 2:0.0
    refused 1 "no-IOMMU mode cannot pin memory" "${add[@]}" 2:0.0 iommu none
    refused 1 "shares IOMMU group 3" "${add[@]}" 3:0.0
    refused 1 "not a MANA virtual function" "${add[@]}" 3:0.1
    refused 1 "is bound to mana, not vfio-pci" "${add[@]}" 4:0.0
    refused 1 "leave out \`iommu none\`" "${add[@]}" 5:0.0 iommu none
    refused 1 "has no device node for iommufd" "${add[@]}" 5:0.0 iommu iommufd
}
