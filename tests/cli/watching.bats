# The commands that show what programs hold and do.

load helpers

@test "resource show counts and lists what a process holds" {
    start_rnicd
    start_holder other other idle
    start_holder mine mine idle
    json_is 'all(.command == "mine") and (map(.cm_id) | add) == 1
        and (.[0] | [.ctx, .pd, .cq, .qp, .mr, .mw, .srq]) == [1, 1, 1, 2, 1, 1, 1]' rnicctl -j resource show pid "$HOLDER_PID"
    json_is "length == 2 and any(.peer_qp == $HOLDER_QP and .state == \"RTS\")" \
        rnicctl -j resource show qp pid "$HOLDER_PID"
    json_is 'length == 2 and all(.length == 8192 and .access == ["local_write", "remote_write"])' \
        rnicctl -j resource show mr dev rnic0
    json_is 'map(.counters.sent_bytes) | sort == [0, 4096]' rnicctl -js resource show qp pid "$HOLDER_PID"
    for kind in '' qp cq mr mw pd srq ctx cm_id; do
        [[ $(rnicctl -d resource show $kind) =~ \ $HOLDER_PID\ +mine ]]
    done
}

@test "stats counts a device's and a queue pair's bytes" {
    start_rnicd
    start_holder mine mine idle
    [[ $(rnicctl stats) =~ sent_bytes\ +4096 ]]
    [[ $(rnicctl stats) != *qkey_violations* && $(rnicctl -d stats) == *qkey_violations* ]]
    [[ $(rnicctl stats qp "$HOLDER_QP") =~ $HOLDER_QP\ +RTS\ +[0-9]+\ +[0-9]+\ +4096\ +0\ +1\  ]]
    json_is 'length == 2' rnicctl -j stats qp all
    refuses 1 "rnic0 has no queue pair 1" stats rnic0 qp 1
    run -0 rnicctl stats --prometheus qp all
    contains "$output" 'rnic_port_sent_bytes_total{device="rnic0"} 4096'
    contains "$output" "rnic_qp_sent_bytes_total{device=\"rnic0\",qp=\"$HOLDER_QP\",pid=\"$HOLDER_PID\",command=\"mine\"} 4096"
    contains "$output" 'rnic_port_active{device="rnic0"} 1'
}

@test "rates add up to the bytes that moved between two samples" {
    start_rnicd
    spawn rates rnicctl -j stats --interval 20ms
    wait_until test -s rates.log
    start_holder mine mine idle
    wait_until grep -q '"rcvd_bytes":[1-9].*"mine".*"rcvd_bytes":[1-9]' rates.log
    seen=$(wc -l <rates.log)
    wait_until awk "END { exit NR < $seen + 2 }" rates.log
    kill -INT "$(pid_of rates)"
    finish rates
    for part in 'devices[].port' 'processes[].rates' 'qps[].rates'; do
        json_is ". == 4096" jq -s "map(.interval * (.$part.sent_bytes)) | add | round" rates.log
    done
}

@test "top puts the busy process and queue pair first" {
    start_rnicd
    start_holder idle idle idle
    start_holder busy busy busy
    wait_until json_is ".processes[0].command == \"busy\" and .processes[0].qps == 2
        and .qps[0].qp == $HOLDER_QP and .qps[0].rates.sent_bytes > 0 and .qps[3].rates.sent_bytes == 0" \
        rnicctl -j top --interval 50ms --count 1
    json_is '.qps | length == 2' rnicctl -j top pid "$HOLDER_PID" --interval 10ms --count 1
    run -0 rnicctl -d stats --interval 10ms --count 2
    [[ $(grep -c 'each second' <<<"$output") == 2 && $output == *TX_MSG/S*idle* ]]
}

@test "on a terminal top fits the window, quits at q, and gives the keyboard back" {
    start_rnicd
    start_holder first first idle
    start_holder second second idle
    # shellcheck disable=SC2094
    { wait_until grep -q 'q quits' screen && printf xq && wait_until grep -q icanon screen; } |
        on_terminal 'stty rows 12 && rnicctl top --interval 50ms && stty -a' >screen
    grep -q ' icanon' screen
    awk -v RS='\033\\[J' 'NR == 2 { sub(/\033\[\?7h.*/, ""); exit gsub(/\n/, "") > 11 }' screen
    grep -q 'queue pairs: 4' screen
}

@test "monitor reports clients, failures, links and devices as they change" {
    start_rnicd
    start_monitor all -t
    start_monitor one link dev rnic0 --count 1 -j
    run -1 rnicctl run -- holder mine overrun
    rnicctl link add second type soft
    rnicctl fault second link down
    rnicctl fault rnic0 link down
    finish one
    json_is '.kind == "link" and .device == "rnic0" and .state == "DOWN"' grep '^{' one.log
    for event in 'client  mine (pid .*) opened rnic0' 'qp  .*queue pair' 'device  second is running' \
        'link    rnic0 port 1 is DOWN'; do
        wait_until grep -qi "^\[20.*\] $event" all.log
    done
    kill "$(pid_of all)"
    finish all
}

@test "monitor and top end with status 3 when the daemon goes" {
    start_rnicd
    start_monitor monitor
    spawn top rnicctl top --interval 20ms
    wait_until test -s top.log
    kill -KILL "$(pid_of daemon)"
    finish monitor || ((ended = $?))
    finish top || ((ended += $?))
    ((ended == 6))
}

@test "capture records traffic within one adapter, to a file or a pipe" {
    need tshark
    start_rnicd
    spawn capture rnicctl capture rnic0 -w packets.pcap
    wait_until grep -q capturing capture.log
    echo older >second.pcap
    refuses 1 "already running" capture rnic0 -w second.pcap
    [[ $(<second.pcap) == older ]]
    start_holder mine mine idle
    kill -INT "$(pid_of capture)"
    finish capture
    run -0 --separate-stderr tshark -r packets.pcap -T fields -e infiniband.reth.dmalen
    [[ ${lines[0]} == 4096 ]]
    grep -q "^rnicctl: [1-9][0-9]* packets captured, and 0 missed" capture.log
    [[ $(rnicctl capture rnic0 -w - --duration 10ms | od -An -N4 -tx4) == " a1b2c3d4" ]]
}

@test "a capture that cannot go on says why" {
    start_rnicd
    refuses 1 "cannot write no/such" capture rnic0 -w no/such
    wait_until refuses 1 "No space left" capture rnic0 -w /dev/full
    run -2 on_terminal 'rnicctl capture rnic0 -w -' </dev/null
    wait_until rnicctl capture rnic0 -w /dev/null --duration 1ms
    spawn capture rnicctl capture rnic0 -w packets.pcap
    wait_until grep -q capturing capture.log
    rnicctl link delete rnic0
    finish capture || ended=$?
    ((ended == 1))
    grep -q "the adapter ended the capture" capture.log
}

@test "a failure is explained by run, and still is when the private daemon has gone" {
    run -1 rnicctl run -- sh -c 'holder first overrun; exit'
    contains "$output" "rnicctl: first (pid "
    run -1 rnicctl run -- holder second overrun
    [[ $output == *"rnicctl: second (pid "* && $output != *first* ]]
    daemon=$(rnicctl -j status | jq .pid)
    kill "$daemon"
    wait_until is_gone "$daemon"
    record=$(rnicctl -j explain | jq -c 'map(select(.status == "IBV_WC_REM_ACCESS_ERR"))[0]')
    run -0 rnicctl explain qp "$(jq .qp <<<"$record")" pid "$(jq .pid <<<"$record")" --all
    [[ $output == *"rnic0  first (pid "*IBV_WC_REM_ACCESS_ERR*4095* && $output != *second* ]]
    json_is 'map(.command) == ["second"]' rnicctl -j explain --last 1 --private
    refuses 0 "no such failure" explain pid 1
}
