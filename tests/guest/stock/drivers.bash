# Linux's own MANA drivers, for checks whose adapter is on a TAP at 192.0.2.254/24.

GUEST_ADDRESS=192.0.2.1
HOST_ADDRESS=192.0.2.254

# Prints the name of the adapter's Ethernet interface.
stock_interface() {
    ls "/sys/bus/pci/devices/$(mana_functions)/net"
}

# Prints the index of the GID for the guest's IPv4 address.
stock_gid() {
    local file
    file=$(grep -ls ffff:c000:0201 /sys/class/infiniband/mana_0/ports/1/gids/*) || return
    basename "$file"
}

configure_stock_interface() {
    wait_until stock_interface
    ip address replace "$GUEST_ADDRESS/24" dev "$(stock_interface)"
    ip link set "$(stock_interface)" up
    wait_until stock_gid
    wait_until grep -q ACTIVE /sys/class/infiniband/mana_0/ports/1/state
}

load_stock_drivers() {
    modprobe -a ib_uverbs rdma_ucm mana mana_ib
    configure_stock_interface
}

# stock_pair PORT PROGRAM [OPTION...]: both sides of a program whose client takes an address last.
stock_pair() {
    pair "$1" "${@:2}" --- "${@:2}" "$GUEST_ADDRESS"
}

reaches_host() {
    wait_until ping -c 1 -W 1 "$HOST_ADDRESS"
}

# The drivers have logged nothing at warning level or worse.
stock_drivers_are_quiet() {
    kernel_log_is_clean || return
    ! dmesg --level=emerg,alert,crit,err,warn | grep -iE "mana|infiniband|$(mana_functions)" ||
        fail "see the drivers' complaints above"
}

# libmana 56 writes a request's first SGE in place of each of the others, as the trace shows.
stock_bytecheck() {
    bytecheck --pair -d mana_0 -g "$(stock_gid)" --segments 1 "$@"
}
