#!/usr/bin/env bats
# Runs stranger.c, whose sockets are at two addresses on lo beside the device's own.

load hosts

meet_stranger() {
    need sysctl
    make_hosts
    configure a ip address add "${1}8" dev lo
    configure a ip address add "${1}9" dev lo
    configure a sysctl -q net.ipv4.ip_default_ttl=33 net.ipv6.conf.{all,lo,eth0}.hop_limit=33
    start_device a
    RNIC_TEST_GID=$(gid_at a "$1") at a rnicctl run -- "$RNIC_BUILD/tests/wire/stranger"
}

@test "bad packets over IPv4 are dropped or refused, and counted" {
    meet_stranger 192.0.2.
}

@test "bad packets over IPv6 are dropped or refused, and counted" {
    meet_stranger 2001:db8::
}
