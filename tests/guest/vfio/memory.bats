# Programs' memory under kernel VFIO: pinned where it is, and released however they go.

load link

setup_file() {
    start_shared_link
}

teardown_file() {
    stop_shared_link
}

@test "each kind of memory carries data" {
    for memory in heap stack static anonymous shared file private-file huge; do
        rnicctl run -- bytecheck --pair --events --rounds 3 --memory "$memory"
    done
}

@test "a region of 256 MiB is written and read from end to end" {
    rnicctl run -- bytecheck --pair --events --rounds 3 --region 256M --sweep --deadline 600
}

@test "posting and polling make no system call" {
    for iterations in 100 5000; do
        pair 18515 rnicctl run -- ib_write_bw -x 0 -F -s 64 -n $iterations --- \
            rnicctl run -- strace -o calls-$iterations ib_write_bw -x 0 -F -s 64 -n $iterations 127.0.0.1
    done
    few=$(wc -l <calls-100) many=$(wc -l <calls-5000)
    ((few > 100 && many < few + 100)) || fail "$few calls for 100 writes, and $many for 5000"
}

@test "a killed program's pages are unpinned" {
    before=$(pinned_pages)
    spawn program rnicctl run -- bytecheck --pair --events --region 16M --rounds 1000000000
    wait_until pinned_pages_are -ge $((before + 8192))
    kill -KILL -- "-$(pid_of program)"
    wait_until pinned_pages_are -eq "$before"
    wait_until json_is '. == []' rnicctl -j resource show
}

@test "a locked-memory refusal gives the need, the limit, and whose it is" {
    refused "cannot pin 3076 KiB more: the locked-memory limit of rnic-selftest" \
        prlimit --memlock=1048576 setpriv --bounding-set -ipc_lock rnicctl selftest mana0
    contains "$output" "is 1024 KiB"
    contains "$output" "ulimit -l"
}

@test "a map that finds its bus address taken fails that registration" {
    rnicctl run -- "$RNIC_BUILD/tests/guest/meddle" take
    json_is 'any(.message | contains("is taken by a mapping that rnicd did not reserve"))' rnicctl -j explain
}

@test "an unmap that removes too little is an error" {
    rnicctl run -- "$RNIC_BUILD/tests/guest/meddle" remove
    wait_until grep -q "removed 0 of 4096 bytes" "$BATS_FILE_TMPDIR/daemon.log"
    rnicctl selftest mana0
}

@test "the verbs suite passes" {
    # That file needs seccomp, which the second kernel lacks. The count of system calls above covers it.
    mapfile -t files < <(basename -a "$RNIC_SOURCE"/tests/verbs/basic/*.c | grep -vx fast_path.c)
    RNIC_TEST_MODE=native CK_TIMEOUT_MULTIPLIER=10 rnicctl run -- "$RNIC_BUILD/tests/verbs-basic" "${files[@]}"
}
