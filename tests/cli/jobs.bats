# Jobs, what ends with a run, and what a run says of its traffic.
# shellcheck disable=SC2016 # the programs' shells expand these

load helpers

PATH=$RNIC_BUILD/examples:$PATH

LISTEN='rping -s -a 127.0.0.1 -p 7471 -C 1 &
    until rnicctl resource show cm_id 2>&1 | grep listening; do kill -0 $! && sleep 0.02 || exit; done'

has_no_job() {
    [[ -z $(find "$RNIC_RUNTIME_DIR" -name 'job-*') ]]
}

@test "jobs share no port and no fault, with each other or with plain runs" {
    start_rnicd
    spawn first rnicctl run --job -- sh -c "rnicctl fault rnic0 drop 100%; $LISTEN; wait"
    spawn plain rnicctl run -- sh -c "$LISTEN; wait"
    wait_until grep -q listening first.log
    wait_until grep -q listening plain.log
    rnicctl run --job -- sh -c "$LISTEN; rping -c -a 127.0.0.1 -p 7471 -C 1"
    rnicctl run -- rping -c -a 127.0.0.1 -p 7471 -C 1
    finish plain
}

@test "runs inside a job join it, another job does not, and nothing is left of either" {
    rnicctl run --job -- sh -ec 'rnicctl -j status; rnicctl run rnicctl -j status
        rnicctl run --private rnicctl -j status; rnicctl run --job rnicctl -j status' >seen
    json_is 'map(.pid) | .[0] == .[1] and .[0] == .[2] and .[0] != .[3]' jq -s . seen
    wait_until has_no_job
    for pid in $(jq .pid seen); do
        wait_until is_gone "$pid"
    done
}

@test "a job's explanations outlive it, and one that cannot start leaves nothing" {
    run -1 rnicctl run --job -- holder failing overrun
    json_is '.[0].command == "failing"' rnicctl -j explain
    refuses 1 nosuch0 run --job --netdev nosuch0 true
    run -1 bash -c 'eval "$(rnicctl job start --netdev nosuch0)"'
    has_no_job
}

@test "a job whose run is killed goes too" {
    spawn job rnicctl run --job -- sh -c 'echo held && exec sleep 3600'
    wait_until grep -q held job.log
    kill -KILL -- "-$(pid_of job)"
    wait_until has_no_job
}

@test "a fault ends with the run that set it, and leaves the others" {
    hold_daemon
    rnicctl fault rnic0 duplicate 2%
    rnicctl run -- sh -ec 'rnicctl fault rnic0 drop 1%
        rnicctl run -- rnicctl -j fault rnic0 drop 100% duplicate 0%; rnicctl -j fault rnic0
        rnicctl fault rnic0 pf fail count 1000 code 31; rnicctl fault rnic0 event link-down' >seen
    json_is 'map([.drop, .duplicate]) == [[1, 0], [0.01, 0.02]]' jq -s . seen
    json_is '.drop == 0 and .duplicate == 0.02' rnicctl -j fault rnic0
    json_is '.remaining == 0' rnicctl call fault.set_pf '{"device": "rnic0"}'
    wait_until json_is '.[0].state == "ACTIVE"' rnicctl -j link show
    spawn killed rnicctl run -- sh -c 'rnicctl fault rnic0 link down && echo set && exec sleep 3600'
    wait_until grep -q set killed.log
    kill -KILL "$(pid_of killed)"
    wait_until json_is '.link_down == false and .duplicate == 0.02' rnicctl -j fault rnic0
}

# Another daemon, which is left after the first, shows by its end that the first's time is up.
@test "a background child opens the device long after its run has returned" {
    for option in --job --private; do
        rm -f go later
        mkfifo go
        daemon=$(rnicctl run "$option" -- sh -c 'rnicctl -j status | jq .pid
            setsid -f sh -c "cat go && send-receive late" >later 2>&1 3>&-')
        mkdir -p "$RNIC_RUNTIME_DIR/other"
        clock=$(RNIC_RUNTIME_DIR=$RNIC_RUNTIME_DIR/other rnicctl run rnicctl -j status | jq .pid)
        wait_until is_gone "$clock"
        echo >go
        wait_until is_gone "$daemon"
        grep late later
    done
    has_no_job
}

@test "job start serves the commands that follow, until job stop" {
    mkdir "$RNIC_RUNTIME_DIR/it's \$(here)"
    RNIC_RUNTIME_DIR="$RNIC_RUNTIME_DIR/it's \$(here)" bash -ec '
        eval "$(rnicctl job start --idle 600)"
        pid=$(rnicctl -j status | jq -e .pid)
        rnicctl fault rnic0 delay 100% delay-time 1us
        send-receive plain
        rnicctl run -- send-receive wrapped
        rnicctl -j fault rnic0 | jq -e ".delay == 1"
        rnicctl run --no-extensions true 2>&1 | grep "differs in --no-extensions"
        rnicctl job stop --summary --expect-traffic 2>&1 | grep "it served 2 sends"
        test ! -e "$RNIC_JOB"
        rnicctl job stop 2>&1 | grep "no job is running"
        rnicctl run -- rnicctl -j status | jq -e ".pid != $pid"'
}

@test "job start --env suits a file of variables, and a forgotten job ends" {
    rnicctl job start --env --idle 600 >variables
    mapfile -t job <variables
    contains "$(env "${job[@]}" ibv_devices)" rnic0
    run -1 env "${job[@]}" rnicctl job stop --expect-traffic
    contains "$output" "no program opened a device"
    has_no_job
    rnicctl job start --idle 1
    wait_until has_no_job
}

@test "job stop removes nothing but a job's folder" {
    mkdir "$RNIC_RUNTIME_DIR/mine" job-elsewhere
    RNIC_JOB=$RNIC_RUNTIME_DIR/mine refuses 3 "no job is running" job stop
    RNIC_JOB=$PWD/job-elsewhere refuses 3 "no job is running" job stop
    ls -d "$RNIC_RUNTIME_DIR/mine" job-elsewhere
}

@test "the summary has the run's own traffic, without the connection manager's" {
    hold_daemon
    rnicctl run -- send-receive earlier
    run -0 rnicctl run --summary -- sh -c "$LISTEN; rping -c -a 127.0.0.1 -p 7471 -C 1; wait"
    contains "${lines[-1]}" "rnic0 sent 192 bytes and received 192; it served 4 sends, 1 writes, 1 reads"
    run -0 rnicctl run --summary --expect-traffic -- remote-counter
    contains "$output" "1 atomics"
}

@test "expect-traffic fails a run in which nothing flowed, and says what happened" {
    refuses 1 "no program opened a device" run --job --expect-traffic true
    run -1 rnicctl run --job --expect-traffic --summary -- ibv_devinfo
    [[ $output == *"rnic0 carried nothing"*"a device was opened"*--force-rdma* ]]
    run -7 rnicctl run --job --expect-traffic -- sh -c 'exit 7'
    run -1 rnicctl run --job --expect-traffic -- sh -c 'rping -c -a 127.0.0.1 -C 1; true'
    [[ $output == *"nothing listens"*"nothing went by RDMA"* ]]
}

@test "another run's traffic is owned up to, and does not pass for a run that used no device" {
    start_holder holder holder busy
    refuses 1 "no program opened a device" run --expect-traffic -- sleep 0.05
    run -0 rnicctl run --summary -- send-receive text
    contains "$output" "their traffic is counted too"
}

@test "force-rdma keeps the user's own settings" {
    run -0 env UCX_TLS=ud OMPI_MCA_mtl=ofi MPICH_NOLOCAL=0 rnicctl run --job --force-rdma env
    for line in UCX_TLS=ud FI_PROVIDER=verbs OMPI_MCA_pml_ucx_tls=any; do
        grep -x "$line" <<<"$output"
    done
    [[ $output != *OMPI_MCA_pml=* && $output != *MPIR_CVAR_NOLOCAL* ]]
}
