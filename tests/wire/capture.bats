#!/usr/bin/env bats
# Wireshark's decoder judges what `rnicctl capture` records.

load hosts

start_capture() {
    need tshark
    spawn_at a capture rnicctl capture rnic0 -w packets.pcap
    wait_until grep -q capturing capture.log
}

# Leaves a line for each packet in packets.tsv: its opcode, its IP version, and any complaint.
decode_capture() {
    kill -INT "$(pid_of capture)"
    finish capture
    # Wireshark tries each send as RPC over RDMA, and that decoder trips over short ones.
    tshark -r packets.pcap --disable-protocol rpcordma -o ip.check_checksum:TRUE -T fields \
        -e infiniband.bth.opcode -e ip.version -e _ws.malformed -e _ws.expert.message >packets.tsv
    # RoCEv2 has no UDP checksum, even over IPv6.
    run -1 grep -vxP '\d+\t(4\t\t|6\t\t([^,]*checksum[^,]*)?)' packets.tsv
    contains "$(<capture.log)" "$(wc -l <packets.tsv) packets captured, and 0 missed"
}

# column N: its distinct values.
column() {
    cut -f "$1" packets.tsv | sort -nu | paste -sd ' '
}

@test "tshark decodes every opcode between two hosts, with nothing malformed" {
    need ibv_ud_pingpong
    make_hosts
    start_device a
    start_device b
    start_capture
    exchange_across 4 --rounds 40 --mtu 256 --max-size 4K --late-receives \
        --operations send,send-imm,write,write-imm,read,send-inv,fetch-add,compare-swap
    across 6 -g ibv_uc_pingpong -e -n 2
    across 6 -g ibv_ud_pingpong -e -n 2
    decode_capture
    [[ $(column 1) == "$(seq -s ' ' 0 20) 22 23 32 33 34 100" && $(column 2) == '4 6' ]]
}

@test "a capture holds the traffic within one adapter, and none from after it" {
    make_hosts
    spawn_at a device rnicctl run -- "${HOLD[@]}"
    wait_until grep -qx held device.log
    start_capture
    at a rnicctl run -- bytecheck --pair --events --ack-timeout 18 --rounds 5 --operations write
    decode_capture
    contains " $(column 1) " " 7 "
    local packets
    packets=$(counter a sent_pkts)
    at a rnicctl run -- bytecheck --pair --events --rounds 5
    counters_are a ".sent_pkts == $packets"
}

@test "a second capture is refused until the first one's reader is gone" {
    make_hosts
    start_device a
    start_capture
    run -1 at a rnicctl capture rnic0 -w second.pcap
    contains "$output" "already running"
    kill -KILL "$(pid_of capture)"
    wait_until at a rnicctl capture rnic0 -w second.pcap --duration 0.01
}

@test "a reader that stalls loses packets of the capture, and holds up no traffic" {
    make_hosts
    start_device a
    start_capture
    kill -STOP "$(pid_of capture)"
    at a rnicctl run -- bytecheck --pair --events --ack-timeout 18 --rounds 1 --region 16M --sweep
    kill -CONT "$(pid_of capture)"
    kill -INT "$(pid_of capture)"
    finish capture
    grep -E 'and [1-9][0-9]* missed' capture.log
    capinfos -c packets.pcap
}
