#!/usr/bin/env bats
# Debian's perftest, unmodified. Few iterations, since these show that it runs and not how fast.

load ../support/helpers

# perftest spins, so on a busy machine each round trip waits for the scheduler.
DEADLINE=$((4 * DEADLINE))

# perftest PROGRAM ROWS [OPTION...]: the client prints that many rows of results.
perftest() {
    need "$1"
    rnic_pair "$1" -F -n 8 "${@:3}"
    (($(grep -Ec '^ *[0-9]+[[:space:]]+[0-9]+[[:space:]]' "${PAIR:-}client.log") == $2))
}

# -a runs each power of two from 2 B to 8 MiB. The three verbs run at once, since perftest spends
# most of its time measuring the clock for each row.
at_every_size() {
    local verb jobs=() job
    for verb in send write read; do
        PAIR=$verb- perftest "ib_${verb}_$1" 23 -a 3>&- &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do
        wait "$job"
    done
}

@test "the bandwidth tests run at every size" {
    at_every_size bw
}

@test "the latency tests run at every size" {
    at_every_size lat
}

@test "the bandwidth tests run at every size without extensions" {
    hold_daemon --no-extensions
    at_every_size bw
}

@test "the latency tests run at every size without extensions" {
    hold_daemon --no-extensions
    at_every_size lat
}

@test "the atomic tests run with both operations" {
    local operation
    for operation in FETCH_AND_ADD CMP_AND_SWAP; do
        perftest ib_atomic_bw 1 -A "$operation"
        perftest ib_atomic_lat 1 -A "$operation"
    done
}

@test "perftest runs with events, inline data, lists, several queue pairs, UD, UC and an SRQ" {
    perftest ib_send_lat 1 -e
    perftest ib_send_lat 1 -I 64 -s 64
    perftest ib_write_bw 1 -b -q 4 -l 4
    perftest ib_send_lat 1 -c UD
    perftest ib_write_bw 1 -c UC
    perftest ib_send_bw 1 --use-srq
}
