#!/usr/bin/env bats
# Root and another user on one system daemon.

load ../support/helpers
load daemon

# two_users EXTENSIONS
two_users() {
    ((EUID == 0)) || skip "only root can become another user, and the quick suites need no root"
    chmod 755 "$RNIC_RUNTIME_DIR"
    start_daemon '[link rnic0]' 'type = soft' "extensions = $1"
    held=$(holdings)
    RNIC_TEST_USERS=1 scenario root.c peers.c scribbling.c slow_pages.c >results || { cat results && false; }
    assert_released "$held"
    (($(adapter_pid) == ADAPTER_PID))
    ! grep SKIP results || cannot_run "$(grep -m 1 SKIP results)"
}

@test "a server may leave root, and another user harms only its own connections: extended" {
    two_users yes
}

@test "a server may leave root, and another user harms only its own connections: native" {
    two_users no
}
