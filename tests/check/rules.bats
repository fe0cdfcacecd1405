#!/usr/bin/env bats
# Each rule catches its wrong programs and passes their twins; the device is awkward, and no more.

load helpers

# finds SEVERITY RULE PROGRAM: that, and nothing else but what does not matter here.
finds() {
    local status=0
    [[ $1 == warning ]] || status=66
    checked "$status" -- check-programs "$3" wrong
    reported "[.findings[] | select(.severity == \"$1\") | .rule] | unique == [\"$2\"]"
    reported ".findings[] | select(.rule == \"$2\") | all(.stacks[]; .frames[-1].function == \"main\")"
    cp report wrong.json
    checked 0 --runs 3 -- check-programs "$3"
    reported "all(.findings[]; .rule == \"not-on-mana\" and (.message | test(\"shared\")))"
    mv wrong.json report
}

# catches SEVERITY RULE PROGRAM...: the same, for programs that a plain run passes.
catches() {
    local program
    for program in "${@:3}"; do
        rnicctl run -- check-programs "$program" wrong
        finds "$1" "$2" "$program"
    done
}

# has_stack ROLE FUNCTION
has_stack() {
    reported "any(.findings[].stacks[]; .role == \"$1\" and any(.frames[]; .function == \"$2\" and .line > 0))"
}

@test "a send's buffer that changes" {
    catches error buffer-changed changes_an_unsignalled_send changes_a_built_send changes_a_send
    has_stack posted write_slot
    has_stack found next_completion
}

@test "a receive's or a read's buffer that is written" {
    catches error buffer-written writes_a_receive writes_a_shared_receive writes_a_read
}

@test "a region that is deregistered in use" {
    catches error region-deregistered deregisters_a_receive deregisters_a_send
    has_stack posted write_slot
    has_stack deregistered deregisters_a_send
}

@test "memory that is unmapped in use" {
    catches error region-unmapped unmaps_a_send_unseen unmaps_a_send
    has_stack unmapped unmaps_a_send
}

@test "a write of what an unfinished read brings" {
    catches error unfenced-read forwards_a_read
    # One function posts both, at the same depth of the stack.
    reported '[.findings[0].stacks[].frames[] | select(.function == "forwards_a_read").line] | .[0] + 1 == .[1]'
}

@test "a CQ that could overrun" {
    catches error cq-overrun sizes_a_cq_for_less
    has_stack "CQ created" make_side
}

@test "a send queue with no signalled request" {
    catches error no-signalled-send never_signals
}

@test "a send with no receive and no retries" {
    catches error receiver-not-ready sends_before_the_receive sends_before_the_shared_receive
}

@test "ends that disagree" {
    catches error mtu-mismatch differs_in_mtu
    catches error psn-mismatch differs_in_psn
    catches error read-resources differs_in_read_resources
    has_stack "peer connected" connect_side
}

@test "ends that disagree, in two processes" {
    local port
    port=$(free_port)
    export -f is_listening
    # shellcheck disable=SC2016 # the inner shell expands them
    checked 66 -- bash -c 'ibv_rc_pingpong -g 0 -p "$0" -n 5 -s 8 -m 512 &
        until is_listening "$0" $! || ! kill -0 $!; do sleep 0.02; done
        ibv_rc_pingpong -g 0 -p "$0" -n 5 -s 8 -m 1024 127.0.0.1 && wait $!' "$port"
    reported '.runs[0] | .status == 0 and .processes == 2'
    reported '[.findings[] | select(.severity == "error").rule] | unique == ["mtu-mismatch"]'
}

@test "a wait that can miss its event" {
    catches error missed-event waits_without_polling
    has_stack waited take_event
}

@test "a wait that nothing can end" {
    spawn check rnicctl check -- check-programs waits_unarmed wrong
    wait_until grep -qar --include 'check-*' "is armed" "$RNIC_RUNTIME_DIR"
    kill "$(pid_of check)"
    finish check || status=$?
    ((status == 66))
    contains "$(<check.log)" "error: missed-event: no CQ of channel"
    checked 0 -- check-programs waits_unarmed
}

@test "events that are never acknowledged" {
    catches error unacknowledged-event exits_unacknowledged exits_with_an_asynchronous_event
    finds error unacknowledged-event destroys_unacknowledged
}

@test "warnings leave the status alone" {
    catches warning unconfirmed-send reuses_on_a_reply
    catches warning shared-buffer asks_from_its_receive
    catches warning leak leaks
    catches warning not-on-mana needs_an_extension
    rnicctl run -- check-programs posts_past_its_size wrong
    checked 0 -- check-programs posts_past_its_size wrong
    reported '[.findings[].rule] == ["queue-limit"]'
}

@test "MANA's own queues are checked too" {
    checked 66 --no-extensions -- check-programs writes_a_receive wrong
    checked 0 --no-extensions --runs 3 -- check-programs streams_to_a_thread
    checked 0 --no-extensions -- check-programs forwards_a_read
}

@test "programs that count on a kind device fail" {
    for program in reads_before_the_completion polls_once counts_on_rounding_up \
        reads_a_failure_s_opcode expects_a_completion_for_each_event; do
        rnicctl run -- check-programs "$program"
        checked 1 -- check-programs "$program"
        reported '.failed_seed == 1'
    done
}

@test "queue pairs are interleaved, each in its own order, and a seed repeats that" {
    [[ $(rnicctl run -- check-programs prints_the_order) == 01234567 ]]
    for seed in 1 3 4; do
        order=$(rnicctl check --seed "$seed" -- check-programs prints_the_order)
        [[ ${order//[4-7]/} == 0123 && ${order//[0-3]/} == 4567 ]]
        [[ $(rnicctl check --seed "$seed" -- check-programs prints_the_order) == "$order" ]]
        echo "$order"
    done >orders
    (($(sort -u orders | wc -l) > 1))
}

@test "right programs are not accused" {
    for program in shares_one_buffer is_written_by_its_peer scatters_a_short_message \
        spins_on_its_memory ends_with_receives_posted forks streams_to_a_thread \
        fills_its_queue_once takes_one_completion_for_each_event writes_to_a_large_shared_buffer \
        is_armed_late_by_another_thread polls_while_another_thread_waits; do
        checked 0 --runs 4 -- check-programs "$program"
        reported '.findings == []'
    done
    checked 0 -- sh -c 'send-receive && remote-counter'
    reported 'all(.findings[]; .rule == "not-on-mana")'
}
