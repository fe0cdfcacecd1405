#!/usr/bin/env bats
# Regions lose their pages, and no more, wherever the program runs and whatever runs beside it.

load ../support/helpers

PATH=$RNIC_BUILD/tests:$RNIC_BUILD/tests/memory:$PATH

# All but the one test that needs a userfaultfd of its own.
WITHOUT_USERFAULTFD=(remapping.c heap.c a_stream_of a_peer_that no_hook_saw a_signal_handler threads_that)

passes() {
    rnicctl run -- "$@" >results || { cat results && false; }
    ! grep SKIP results || cannot_run "$(grep -m 1 SKIP results)"
}

@test "with userfaultfd forbidden, as in Docker" {
    passes forbid userfaultfd memory-unmapping "${WITHOUT_USERFAULTFD[@]}"
    passes forbid userfaultfd memory-on-demand
}

@test "with membarrier forbidden" {
    passes forbid membarrier memory-unmapping under_way.c
}

@test "where code may not be changed, by userfaultfd" {
    passes forbid writable-code memory-unmapping replaces_its_pages heap.c has_kept \
        every_region a_window before_deregistering same_after a_childs protected_or
}

@test "with neither, transfers work and the library says what it cannot notice" {
    RNIC_DEBUG=1 passes forbid writable-code forbid userfaultfd memory-unmapping protected_or 2>said
    grep "may go unnoticed" said
}

@test "in a program that is built with AddressSanitizer" {
    need unmapping-address
    passes forbid userfaultfd unmapping-address "${WITHOUT_USERFAULTFD[@]}"
}

@test "in a program that is built with ThreadSanitizer" {
    need unmapping-thread
    # Its fixed layout collides with the widest address randomisation.
    TSAN_OPTIONS='halt_on_error=1 report_thread_leaks=0' passes setarch --addr-no-randomize \
        forbid userfaultfd unmapping-thread "${WITHOUT_USERFAULTFD[@]}"
}

@test "under valgrind" {
    need valgrind
    CK_FORK=no passes valgrind --quiet --error-exitcode=9 memory-unmapping \
        replaces_its_pages attached_over before_deregistering
}

@test "explain says that the memory was unmapped while registered" {
    hold_daemon
    passes memory-unmapping as_it_is_freed
    json_is 'map(select(tostring | contains("was unmapped while registered"))) | length >= 6' \
        rnicctl -j explain
}

@test "perftest and the ping-pong run on demand" {
    need ib_write_bw
    rnic_pair ib_write_bw -F -n 8 --odp
    grep -Eq '^ *65536 +8 ' client.log
    rnic_pair ibv_rc_pingpong -g 0 -n 8 -c --odp --prefetch
    rnic_pair ibv_rc_pingpong -g 0 -n 8 -c --odp --iodp
}
