# What is particular to Debian's kernel: type1, no iommufd, and a mana driver to take over from.

load vfio/link

teardown() {
    rnic_teardown
    wait_until function_is_closed
}

@test "a function that shares its group with another driver's device is refused" {
    refused "shares IOMMU group" rnicctl pci bind 00:10.1
    contains "$output" "with 0000:00:10.0, which the driver virtio-pci has"

    modprobe vfio-pci
    echo vfio-pci >/sys/bus/pci/devices/0000:00:10.1/driver_override
    echo 0000:00:10.1 >/sys/bus/pci/drivers_probe
    start_daemon
    FUNCTION=00:10.1 refused "shares IOMMU group" add_link
}

@test "a function goes from mana to rnicd and back, and needs force while its interface is up" {
    modprobe mana
    netdev=$(ls "/sys/bus/pci/devices/$FUNCTION/net")
    ip link set "$netdev" up
    refused "is the interface $netdev, which is up" rnicctl pci bind "$FUNCTION"
    refused "run this as root" "${AS_NOBODY[@]}" rnicctl pci bind "$FUNCTION" --force
    json_is '.driver == "vfio-pci" and .iommu == "type1"' rnicctl -j pci bind "$FUNCTION" --force

    start_daemon
    add_link
    rnicctl selftest mana0
    rnicctl link delete mana0
    json_is '.driver == "mana" and .netdev' rnicctl -j pci unbind "$FUNCTION"
    modprobe -r mana
}

@test "asking for an interface that the machine lacks names the alternative" {
    rnicctl pci bind "$FUNCTION"
    start_daemon
    refused "use \`iommu type1\`, or a kernel built with CONFIG_IOMMUFD" add_link iommu iommufd
    refused "is behind an IOMMU" add_link iommu none
    refused "leave out --no-iommu" rnicctl pci bind "$FUNCTION" --no-iommu
}

@test "running out of mappings fails only that registration" {
    limit=/sys/module/vfio_iommu_type1/parameters/dma_entry_limit
    rnicctl pci bind "$FUNCTION"
    start_daemon
    echo 100 >$limit
    add_link
    echo 65535 >$limit
    rnicctl run -- "$RNIC_BUILD/tests/guest/meddle" exhaust
    json_is 'any(.message | contains("dma_entry_limit"))' rnicctl -j explain
    rnicctl selftest mana0
}

@test "a daemon and a program that are not root need only access to the group's node" {
    group=$(rnicctl -j pci bind "$FUNCTION" | jq .iommu_group)
    chown daemon "/dev/vfio/$group"
    chmod 666 /dev/vfio/vfio # as the kernel asks udev to make it
    start_daemon setpriv --reuid daemon --regid daemon --clear-groups
    add_link
    refused "group" "${AS_NOBODY[@]}" rnicctl selftest mana0
    rnicctl link delete mana0
    add_link group nogroup
    "${AS_NOBODY[@]}" rnicctl selftest mana0
}
