#!/usr/bin/env bats
# Each refusal is on record once, whoever made it, and the true cause comes first.
# shellcheck disable=SC2016 # the programs' shells expand these

load ../cli/helpers

PATH=$RNIC_BUILD/tests/explain:$PATH

# recorded MISTAKE TEXT: the run prints one line, which has the text, and `explain` has it too.
recorded() {
    run -1 rnicctl run -- mistakes "$1"
    ((${#lines[@]} == 1)) || fail "not one line: $output" || return
    contains "$output" "$2" || return
    json_is '.[0].count == 1' rnicctl -j explain --last 1 || return
    contains "$(rnicctl -j explain --last 1)" "$2"
}

@test "a verb's refusal has its name, its errno and its reason" {
    recorded wrong_type "ibv_create_qp was refused (EOPNOTSUPP): qp_type is 255"
    recorded too_deep "ibv_create_qp was refused (EINVAL): max_send_wr is 1073741824"
    recorded missing_operation "ibv_create_counters was refused (EOPNOTSUPP): the device does not"
    recorded missing_export "ibv_query_ece was refused (EOPNOTSUPP): the device does not"
    recorded no_such_pkey "ibv_query_pkey was refused (EINVAL): "
    recorded in_a_child "ibv_alloc_pd was refused (EPERM): the context is closed, or is the parent"
    recorded early_post "ibv_post_send was refused (EINVAL): queue pair "
    contains "$output" "it sends only from RTS on"
}

@test "so has one of rdma_cm, and a connection that fails" {
    recorded port_in_use "rdma_bind_addr was refused (EADDRINUSE): port 7471 of 127.0.0.1 is held"
    recorded no_such_option "rdma_set_option was refused (ENOSYS): there is no option 99"
    recorded no_listener "port 7471 of 127.0.0.1 was rejected with reason 8: nothing listens"
}

@test "programs that do nothing wrong leave no record" {
    hold_daemon
    spawn server rnicctl run -- rping -s -a 127.0.0.1 -C 1
    wait_until json_is 'any(.state == "listening")' rnicctl -j resource show cm_id
    rnicctl run -- rping -c -a 127.0.0.1 -C 1
    finish server
    rnicctl run -- ibv_devinfo -v
    rnic_pair ib_write_bw -F -n 5 -s 8
    json_is '. == []' rnicctl -j explain
}

@test "repeats are grouped behind the first cause" {
    run -1 rnicctl run -- mistakes bad_teardown
    ((${#lines[@]} == 2))
    contains "${lines[0]}" "ibv_create_qp was refused"
    [[ ${lines[1]} == *"ibv_dealloc_pd was refused (EBUSY)"*"(and 234 more like it)" ]]
    json_is 'map(.count) == [1, 235]' rnicctl -j explain
    json_is 'length == 236' rnicctl -j explain --each --all
    json_is 'length == 11 and (.[0].message | startswith("ibv_create_qp"))' rnicctl -j explain --each
    run -1 rnicctl run -- sh -c 'mistakes too_deep; mistakes too_deep'
    [[ ${#lines[@]} == 1 && $output == *"(and 1 more like it)" ]]
}

@test "an injected loss is blamed, and not the network" {
    for option in --private --no-extensions; do
        run -1 rnicctl run --job "$option" -- sh -c 'rnicctl fault rnic0 drop 100% && holder a idle'
        contains "$output" "'rnicctl fault' has rnic0 drop 100% of its packets"
        [[ $output != *4791* ]]
    done
}

@test "an empty GID index is blamed, and not is_global" {
    port=$(free_port)
    spawn server rnicctl run -- ibv_rc_pingpong -g 15 -p "$port"
    wait_until listens_or_is_gone "$port" "$(pid_of server)"
    run -1 rnicctl run -- ibv_rc_pingpong -g 15 -p "$port" 127.0.0.1
    contains "$output" "index is 15, and rnic0 has no GID there; the valid ones are: 0 (127.0.0.1)"
    run ! finish server
    grep "ibv_modify_qp was refused (EINVAL): ah_attr has no GID.*index is 15" server.log
    run ! grep is_global server.log
}

# The adapter is stopped, so the daemon cannot finish stopping until it goes on.
@test "a daemon that is stopping says so, and does not show an empty list" {
    start_rnicd
    adapter=$(rnicctl -j dev show | jq -e '.[0].adapter_pid')
    kill -STOP "$adapter" "$(pid_of daemon)"
    wait_until grep -q '^State:.T' "/proc/$(pid_of daemon)/status"
    spawn stats rnicctl stats
    wait_until has_a_connection_waiting "$RNIC_RUNTIME_DIR/rnicd.sock"
    kill -TERM "$(pid_of daemon)"
    kill -CONT "$(pid_of daemon)"
    ended=0
    finish stats || ended=$?
    kill -CONT "$adapter" || true
    ((ended == 3))
    grep -E "the daemon (is stopping|closed the connection)" stats.log
}

@test "stats says when there is no device" {
    start_rnicd
    rnicctl link delete rnic0
    refuses 0 "there is no device" stats
}

@test "with /proc hidden a run works, and still explains" {
    need_namespaces
    run -1 unshare --map-root-user --mount sh -c 'mount -t tmpfs none /proc &&
        rnicctl run --job -- sh -c "ibv_devices && mistakes wrong_type"'
    [[ $output == *rnic0*"qp_type is 255"* ]]
}
