#!/usr/bin/env bats
# 32 clients move checked data through kills, loss, link flaps and resets, for RNIC_SOAK_SECONDS.

load ../support/helpers
load daemon

PAIRS=16

# Runs one pair after another until the file "stop" appears, and notes how each ended.
keep_running() {
    exec 2>/dev/null # where the shell reports each kill
    local seed=$1 memory=(heap anonymous shared file) status
    until [[ -e stop ]]; do
        seed=$((seed + 1)) status=0
        rnicctl run -- bytecheck --pair --events --seed "$seed" --rounds 20 --qps 2 \
            --max-size 32K --ack-timeout 12 --memory "${memory[seed % 4]}" >/dev/null 2>>errors ||
            status=$?
        echo "$status" >>statuses
        # While the device is being reset, every start fails at once.
        ((status == 0)) || sleep 0.2
    done
}

kill_a_client() {
    local pids
    mapfile -t pids < <(rnicctl -j resource show | jq '.[].pid')
    ((${#pids[@]} == 0)) || kill -KILL "${pids[RANDOM % ${#pids[@]}]}" 2>/dev/null || true
}

disturb() {
    case $1 in
    0 | 1 | 2) kill_a_client ;;
    3 | 4) rnicctl fault rnic0 drop "$((1 + RANDOM % 3))%" duplicate 1% reorder 1% seed "$RANDOM" ;;
    5 | 6 | 7) rnicctl fault rnic0 clear ;;
    8) rnicctl fault rnic0 link down && rnicctl fault rnic0 link up ;;
    9) rnicctl dev reset rnic0 ;;
    esac
}

# Prints the KiB of heap and stack that the daemon and the adapter have.
memory() {
    awk '/^RssAnon/ { sum += $2 } END { print sum }' "/proc/$DAEMON_PID/status" "/proc/$(adapter_pid)/status"
}

@test "a soak has no wrong byte, lost completion, hang or leak" {
    local seconds=${RNIC_SOAK_SECONDS:-10} seed=${RNIC_TEST_SEED:-1} pair turn=0 warm
    RANDOM=$seed
    start_daemon
    held=$(holdings)
    export -f keep_running
    for ((pair = 1; pair <= PAIRS; pair++)); do
        spawn "pair-$pair" bash -c "keep_running $(((seed * 100 + pair) * 1000000))"
    done

    # Each kind of disturbance once, and then at random.
    local start=$SECONDS
    while ((SECONDS - start < seconds || turn < 10)); do
        sleep 0.5
        disturb $((turn < 10 ? turn : RANDOM % 10)) >/dev/null
        ((++turn != 10)) || warm=$(memory)
    done
    rnicctl fault rnic0 clear
    touch stop
    for ((pair = 1; pair <= PAIRS; pair++)); do
        finish "pair-$pair"
    done

    echo "# $turn disturbances in $((SECONDS - start)) s; $(grep -cx 0 statuses) of" \
        "$(wc -l <statuses) runs were not interrupted; $warm KiB, then $(memory) KiB" >&3
    run ! grep -E 'wrong|stray|no completion|unexpected|before request|completion of|left over' errors
    run ! grep -Evx '0|1|137' statuses
    grep -qx 0 statuses
    assert_released "$held"
    (($(memory) < warm + 4096))
    rnicctl run -- bytecheck --pair --rounds 5
}
