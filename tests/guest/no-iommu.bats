# No-IOMMU mode has to be asked for by name, when binding and for the link.
# shellcheck disable=SC2034 # link.bash reads LINK_OPTIONS

load vfio/link

@test "a function with no IOMMU group is refused" {
    refused "has no IOMMU group" rnicctl pci bind "$FUNCTION"
    start_daemon
    LINK_OPTIONS=()
    refused "has no IOMMU group" add_link
}

@test "a function in no-IOMMU mode is refused unless the link accepts that" {
    json_is '.driver == "vfio-pci" and .iommu == "none"' rnicctl -j pci bind "$FUNCTION" --no-iommu
    start_daemon
    LINK_OPTIONS=()
    refused "is in no-IOMMU mode, where it can write to any memory" add_link
}

@test "a daemon without CAP_SYS_RAWIO is told that it needs it" {
    rnicctl pci bind "$FUNCTION" --no-iommu
    start_daemon setpriv --bounding-set -sys_rawio
    refused CAP_SYS_RAWIO add_link
}

@test "registered pages stay where they are while the kernel compacts memory" {
    rnicctl pci bind "$FUNCTION" --no-iommu
    start_daemon
    add_link
    spawn compactor sh -c 'while echo 1 >/proc/sys/vm/compact_memory; do sleep 0.1; done'
    rnicctl run -- bytecheck --pair --events --region 32M --rounds 100 --sweep
    run ! is_gone "$(pid_of compactor)"
    rnicctl link delete mana0
}
