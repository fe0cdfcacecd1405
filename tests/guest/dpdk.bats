# Unmodified dpdk-testpmd: first on Linux's mana_ib and libmana, to judge the model, then on rnicd.

load vfio/link
load stock/drivers

# It loads some two hundred drivers before it starts.
export DEADLINE=600

setup() {
    rnic_setup
}

teardown() {
    rnic_teardown
    kernel_log_is_clean
}

# start_testpmd MODE [PREFIX...]: with two queues each way.
start_testpmd() {
    RUNTIME_DIRECTORY=$PWD spawn testpmd "${@:2}" stdbuf -oL dpdk-testpmd --no-huge -m 256 \
        --no-telemetry -a "$FUNCTION,mac=02:00:00:00:00:01" -- --forward-mode="$1" --rxq=2 --txq=2 \
        --total-num-mbufs=8192 --stats-period=3600
    wait_until grep -q "start packet forwarding" testpmd.log
}

stop_testpmd() {
    kill -TERM "$(pid_of testpmd)"
    finish testpmd
}

# exercise NAME [PREFIX...]: leaves the rate of transmission in $BATS_FILE_TMPDIR/NAME.
exercise() {
    start_testpmd 5tswap "${@:2}"
    on_host check_echoes
    stop_testpmd
    for queue in 0 1; do
        grep -A 1 "RX Port= 0/Queue= $queue" testpmd.log | grep -Eq 'RX-packets: [1-9][0-9]+'
    done

    start_testpmd txonly "${@:2}"
    on_host frame_rate >"$BATS_FILE_TMPDIR/$1"
    stop_testpmd
}

@test "on Linux's stack both queues echo every byte" {
    modprobe -a ib_uverbs mana mana_ib
    wait_until test -e /sys/class/infiniband/manae_0
    exercise linux
}

@test "on rnicd both queues echo every byte" {
    add_synthetic_interface
    rnicctl pci bind "$FUNCTION" --force
    start_daemon
    add_link
    exercise rnic rnicctl run --
    rnicctl selftest mana0
}

# Both rates are those of the model and the emulator, and mean something only on an idle host.
@test "rnicd is no slower" {
    linux=$(<"$BATS_FILE_TMPDIR/linux") rnic=$(<"$BATS_FILE_TMPDIR/rnic")
    echo "# packets a second: $linux on Linux's stack, $rnic on rnicd" >&3
    ((linux > 0 && rnic * 10 >= linux * 8))
}
