# Every command's JSON fits the published schema.

load helpers
load schema

# shows DEFINITION ARGUMENT...
shows() {
    echo "${*:2}" >>commands
    keep "$1" rnicctl -j "${@:2}"
}

@test "every command and method gives what the schema says" {
    need /usr/bin/jsonschema
    start_rnicd
    start_monitor events -j
    echo monitor >commands
    echo check >>commands # tests/check has its JSON
    run -1 rnicctl run -- holder failing overrun
    spawn server rnicctl run -- rping -s -a 127.0.0.1 -C 1
    wait_until json_is 'any(.state | test("listen"; "i"))' rnicctl -j resource show cm_id
    rnicctl run -- rping -c -a 127.0.0.1 -C 1
    finish server
    start_holder holder holder idle
    shows daemon.status status
    shows dev.query query
    shows dev.list dev show
    shows dev.list dev show -s
    shows dev.registers dev regs rnic0
    shows dev.set_netns dev set rnic0 netns self
    shows link.add link add second type soft --no-extensions
    shows link.list link show
    shows link.list link show -s
    shows gid.list gid show
    shows resource.summary resource show
    for kind in qp cq mr mw pd srq ctx cm_id; do
        shows resource.list resource show "$kind"
        keep "$kind" jq '.[]' <(rnicctl -j resource show "$kind")
    done
    shows stats.qps resource show qp -s
    shows stats.devices stats
    shows stats.qps stats qp all
    shows rnicctl.rates stats --interval 1ms --count 2
    shows rnicctl.rates top --interval 1ms --count 1
    shows explain.list explain
    shows capture.stop capture rnic0 -w packets.pcap --duration 1ms
    shows fault.set fault second link down
    shows fault.set_pf fault second pf none
    shows fault.raise fault second event link-up
    shows dev.reset dev reset second
    shows link.delete link delete second
    shows rnicctl.doctor doctor
    shows rnicctl.selftest selftest rnic0
    shows rnicctl.pci_list pci list
    shows rnicctl.job_start job start
    mapfile -t job < <(tail -n 1 kept.jsonl | jq -r '.[] | to_entries[] | "\(.key)=\(.value)"')
    echo job stop >>commands
    keep daemon.stop env "${job[@]}" rnicctl -j job stop
    keep run.end rnicctl run rnicctl call run.end
    shows daemon.reload reload
    shows log.set_level log level info
    for method in daemon.hello daemon.methods daemon.hold monitor.subscribe; do
        shows "$method" call "$method"
    done
    grep -q '"kind":"cm"' events.log
    keep monitor.event grep '^{' events.log
    keep error jq .error <(request nothing | talk)
    kept_values_fit

    # run prints no JSON, and the other two need a PCI function: the systemd guest check has them.
    while read -r name; do
        grep -q "^$name" commands || echo "$name"
    done < <(command_names) >unchecked
    [[ $(paste -sd, unchecked) == "run,pci bind,pci unbind" ]]
}

@test "the check fails on a missing, mistyped or unknown field" {
    need /usr/bin/jsonschema
    for value in '{"packets": 1}' '{"packets": 1, "dropped": "0"}' '{"packets": 1, "dropped": 0, "more": 0}'; do
        rm -f kept.jsonl
        keep capture.stop echo "$value"
        run ! kept_values_fit
    done
}
