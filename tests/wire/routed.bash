# Two hosts with a router between them.

load hosts

# Host a is 192.0.2.1 in 192.0.2.0/25 and 2001:db8::1, and b is 192.0.2.129 and 2001:db8::1:1.
make_routed_hosts() {
    need sysctl
    make_namespaces b router
    configure router sysctl -q net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 \
        net.ipv6.conf.default.accept_dad=0
    attach a 1 2001:db8::
    attach b 129 2001:db8::1:
}

# attach HOST LAST-IPV4-BYTE IPV6-PREFIX: the router has the next address.
attach() {
    configure router ip -batch - <<END
link add to-$1 type veth peer name eth0 netns $(pid_of "$1")
address add 192.0.2.$(($2 + 1))/25 dev to-$1
address add ${3}2/112 dev to-$1
link set to-$1 up
END
    configure "$1" ip -batch - <<END
link set lo up
link set eth0 addrgenmode none
address add 192.0.2.$2/25 dev eth0
address add ${3}1/112 dev eth0 nodad
link set eth0 up
route add 0.0.0.0/0 via 192.0.2.$(($2 + 1))
route add ::/0 via ${3}2
END
}
