# The host's side of the checks with Linux's own drivers: an adapter whose port is a TAP.

# add_stock_adapter [OPTION...]
add_stock_adapter() {
    add_tap tap0 192.0.2.254/24 2001:db8::fe/64
    ip link set tap0 mtu 9000
    add_adapter adapter --tap tap0 --mac 02:00:00:00:00:01 --log-level info "$@"
}

# Linux probes for three Ethernet commands that the model lacks. It must break no other rule.
host_verify() {
    ! grep -vE 'there is no command 0x2000[abc]|the client has left' "$LAB_SHARE/adapter.log" >&2
}
