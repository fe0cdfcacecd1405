# What is particular to a kernel that has both of VFIO's interfaces.

load vfio/link

@test "iommufd is the default, and type1 can still be asked for" {
    json_is '.iommu == "iommufd"' rnicctl -j pci bind "$FUNCTION"
    start_daemon
    add_link iommu type1
    json_is '.[0].bus == "type1"' rnicctl -j dev show
    rnicctl selftest mana0
    rnicctl link delete mana0
}
