# How rnicctl reads its command line, and what it says of a wrong one.

load helpers

@test "every command has help that begins with its usage" {
    mapfile -t names < <(command_names)
    ((${#names[@]} >= 26))
    for name in "${names[@]}"; do
        read -ra words <<<"$name"
        run -0 rnicctl help "${words[@]}"
        contains "${lines[0]}" "Usage: rnicctl $name"
        [[ $(rnicctl "${words[@]}" --help) == "$output" ]]
    done
    run -0 rnicctl help link
    contains "$output" "link delete"
    [[ $output != *"dev show"* ]]
}

@test "the three programs give one version" {
    version=$(rnicctl --version)
    [[ $version =~ ^rnicctl\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    [[ $(rnicd -V) == "rnicd ${version#* }" ]]
    [[ $(rnic-adapter -V) == "rnic-adapter ${version#* }" ]]
}

@test "prefixes, other letter case and rdma's spellings mean the same" {
    start_rnicd
    expected=$(rnicctl --json link show rnic0)
    for line in '-j link' '-j li sh' 'LINK Show rnic0 -j' '-json link list rnic0/1' '-jd link'; do
        read -ra words <<<"$line"
        [[ $(rnicctl "${words[@]}") == "$expected" ]]
    done
    json_is '.[0].port' rnicctl -j statistic show rnic0
    json_is '. == []' rnicctl -j res show qp --pid=0x10 dev rnic0
    [[ $(rnicctl -p link | jq -c .) == "$expected" ]]
    (($(rnicctl -p link | wc -l) > 5))
}

@test "a wrong command line names the word and the choices, with status 2" {
    refuses 2 "Usage: rnicctl"
    refuses 2 "unknown command 'frob'; choose from: run, " frob
    refuses 2 "unknown option or command '-x'" -x
    refuses 2 "'s' could mean: status, stats, selftest" s
    refuses 2 "'log' needs a second word" log
    refuses 2 "'re' could mean: reset, regs" dev re rnic0
    refuses 2 "DEV is missing" link delete
    refuses 2 "type is missing" link add x
    refuses 2 "type needs a value" link add x type
    refuses 2 "unknown type 'hard'; choose from: soft, vfio, vfio-user" link add x type hard
    refuses 2 "netdev is given twice" link add x type soft netdev a netdev b
    refuses 2 "--no-extensions takes no value" link add x type soft --no-extensions=yes
    refuses 2 "unknown argument 'extra'" status extra
    refuses 2 "PROGRAM... is missing" run --
    refuses 2 "must be a JSON object" call daemon.status '[1]'
    refuses 2 "must be a JSON object: " call daemon.status '{'
    refuses 2 "neither -j nor an interval" stats --prometheus --interval 1
    refuses 2 "go with 'pf'" fault rnic0 count 2
    refuses 2 "separate commands" fault rnic0 pf fail drop 1%
    refuses 2 "separate commands" fault rnic0 event vanish drop 1%
}

@test "a wrong value says what it must be" {
    refuses 2 "must be a whole number" resource show pid -1
    refuses 2 "must be a whole number" resource show pid 99999999999999999999
    refuses 2 "must be a size" run --max-page-size big true
    refuses 2 "must be a time" stats --interval 0
    refuses 2 "must be a time" stats --interval 1h
    refuses 2 "must be a time" stats --interval nan
    refuses 2 "must be a percentage" fault rnic0 drop 1
    refuses 2 "must be a percentage" fault rnic0 drop 101%
    refuses 2 "must be a percentage" fault rnic0 drop much
    refuses 2 "must be valid UTF-8" link show $'\xff'
}

@test "with no daemon the status is 3, and the message says what to do" {
    for command in status query dev link gid resource stats top monitor reload; do
        refuses 3 "no daemon is running at $RNIC_RUNTIME_DIR/rnicd.sock; start rnicd" "$command"
    done
    RNIC_SOCKET=$PWD/none refuses 3 "$PWD/none" run true
    RNIC_SOCKET=$PWD/none refuses 3 "$PWD/none" explain
}

@test "a daemon that hangs up or talks nonsense is reported" {
    export RNIC_SOCKET=$RNIC_RUNTIME_DIR/other
    touch answer
    spawn other socat "UNIX-LISTEN:$RNIC_SOCKET,fork" SYSTEM:'read -r _; cat answer'
    wait_until refuses 3 "closed the connection" status
    echo hello >answer
    refuses 1 "makes no sense" status
    refuses 1 "makes no sense" -j status
    echo '{"error": {"message": "only root", "data": {"errno": 1}}}' >answer
    refuses 4 "only root" reload
}

@test "output that cannot be written is a failure" {
    run -1 sh -c 'rnicctl help >/dev/full'
    contains "$output" "No space left"
}
