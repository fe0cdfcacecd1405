#!/usr/bin/env bats
# Other people's programs pass on the awkward device, and are accused of nothing that is not so.

load helpers

# both_ends [CHECK OPTION...] -- PORT SERVER... --- CLIENT...: a pair that first meets over TCP.
both_ends() {
    local options=()
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    checked 0 --timeout "$DEADLINE" "${options[@]}" -- "$RNIC_SOURCE/tests/check/both-ends" "${@:2}"
    reported 'all(.runs[]; .processes >= 2)'
}

@test "perftest" {
    need ib_send_bw
    for test in send write read; do
        port=$(free_port)
        command=("ib_${test}_bw" -F -n 200 -s 4096 -p "$port")
        both_ends -- "$port" "${command[@]}" --- "${command[@]}" 127.0.0.1
    done
}

@test "the ping-pongs, which send from their receive buffer and wait for events" {
    for kind in rc ud; do
        port=$(free_port)
        command=("ibv_${kind}_pingpong" -g 0 -e -n 100 -s 512 -p "$port")
        both_ends -- "$port" "${command[@]}" --- "${command[@]}" 127.0.0.1
    done
}

@test "rping, which validates its reads and writes" {
    need rping
    both_ends -- cm rping -s -a 127.0.0.1 -C 20 -V --- rping -c -a 127.0.0.1 -C 20 -V
}
