#!/usr/bin/env bats
# Benchmarks that connect through rdma_cm. Few iterations, since speed is not what they show here.

load application

@test "perftest connects with -R" {
    start_default_device
    local program
    for program in ib_{send,write,read}_{bw,lat}; do
        serve a "$program" -R -F -n 10 -s 65536
        visit a "$program" -R -F -n 10 -s 65536 "$ADDRESS"
        grep -Eq '^ *65536 +10 ' client.log
    done
    carried $((6 * 10 * 65536))
}

@test "qperf connects with -cm1" {
    need qperf
    start_default_device
    tcp_pair 19765 qperf --- \
        qperf "$ADDRESS" -cm1 -t 1 -m 64K rc_lat rc_rdma_write_bw quit
    [[ $(grep -Ec '(latency|bw) += ' client.log) == 2 ]]
    counters_are a '.rx_send_requests > 0 and .rx_write_requests > 0'
    carried $((4 * 65536))
}

# fio_moves VERB
fio_moves() {
    local common=(fio --name rdma --ioengine rdma --port 8998 --bs 64k --size 2m --iodepth 4)
    start_default_device
    serve a "${common[@]}" --rw read
    visit a "${common[@]}" --rw write --hostname "$ADDRESS" --verb "$1"
    contains "$(<client.log)" "err= 0"
    carried $((2 << 20))
}

@test "fio's rdma engine writes" {
    fio_moves write
    counters_are a '.rx_write_requests >= 32'
}

@test "fio's rdma engine reads" {
    fio_moves read
    counters_are a '.rx_read_requests >= 32'
}
