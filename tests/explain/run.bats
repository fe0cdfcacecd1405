#!/usr/bin/env bats
# A stock program that fails and exits at once is explained by `rnicctl run`, and again later.

load ../support/helpers

# overflow_a_receive [RUN OPTION...]: the client's messages are longer than the server's receives.
overflow_a_receive() {
    local port
    port=$(free_port)
    spawn server rnicctl run "$@" -- ibv_rc_pingpong -g 0 -e -p "$port" -s 10
    wait_until listens_or_is_gone "$port" "$(pid_of server)"
    run ! rnicctl run "$@" -- ibv_rc_pingpong -g 0 -e -p "$port" -s 100 127.0.0.1
    printed=$output
    run ! finish server
}

@test "each run prints its own program's failure, which outlives the daemon" {
    overflow_a_receive
    contains "$printed" "a send of 100 bytes to queue pair"
    contains "$printed" "the peer's next receive holds only 10 bytes"
    [[ $printed != *"this queue pair's"* ]]
    contains "$(<server.log)" "this queue pair's next receive holds only 10 bytes"
    wait_until eval '! rnicctl status'
    json_is 'map(.status) | sort == ["IBV_WC_LOC_LEN_ERR", "IBV_WC_REM_INV_REQ_ERR"]' \
        rnicctl -j explain
}

@test "MANA's vendor codes are explained too" {
    overflow_a_receive --no-extensions
    contains "$printed" "a send failed with vendor code 0x161"
    contains "$(<server.log)" "the message is longer than the receive posted for it"
}

@test "a GID index that is empty is logged with the valid ones, unless the table is being read" {
    hold_daemon
    rnicctl run -- ibv_devinfo -v
    run ! grep "has no GID there" "$RNIC_RUNTIME_DIR"/*.log
    run rnicctl run -- timeout "$DEADLINE" ibv_rc_pingpong -g 15 -p "$(free_port)" 127.0.0.1
    grep "index is 15, and rnic0 has no GID there; the valid ones are: 0 (127.0.0.1)" \
        "$RNIC_RUNTIME_DIR"/*.log
}
