# The commands that show and change devices.

load helpers

@test "status, query and the listings describe the default device" {
    start_rnicd
    run -0 rnicctl status
    contains "$output" "system, pid $(pid_of daemon)"
    contains "$output" "health   good"
    run -0 rnicctl query
    [[ $output == *"of MANA"*rdma_read*"software adapter adds"*atomics* ]]
    [[ $(rnicctl dev show) =~ rnic0\ +soft\ +running ]]
    [[ $(rnicctl dev show) != *1414:00ba* && $(rnicctl -d dev show) == *1414:00ba* ]]
    [[ $(rnicctl link show) =~ rnic0\ +1\ +soft\ +ACTIVE\ +LINK_UP ]]
    [[ $(rnicctl gid show) =~ rnic0\ +0\ +0000:0000:0000:0000:0000:ffff:7f00:0001\ +127.0.0.1 ]]
    contains "$(rnicctl dev regs rnic0)" doorbell_stride
    contains "$(rnicctl -s link show)" pf_commands
    [[ $(rnicctl -t link show) =~ ^\[[0-9]{4}- ]]
}

@test "a link is added with its settings, seen by programs, and deleted" {
    start_rnicd
    rnicctl link add plain type soft no-extensions max-page-size 64k vectors 8 command-timeout 50000
    json_is '.[0] | .extensions == false and .page_sizes[-1] == 65536 and .vectors == 8
        and all(.capabilities[]; .extension | not)' rnicctl -j query plain
    contains "$(rnicctl run ibv_devices)" plain
    refuses 1 "plain" stats plain qp all
    json_is '.qps == [] and .devices[0].device == "plain"' rnicctl -j stats plain --interval 10ms --count 1
    rnicctl link delete plain
    refuses 1 "there is no device 'plain'; choose from: rnic0" link show plain
    rnicctl link delete rnic0
    refuses 0 "there is no link" link show
    refuses 0 "there is no device" query
}

@test "a link that cannot be is refused with the cause" {
    start_rnicd
    refuses 1 "rnic0" link add rnic0 type soft
    refuses 1 "nosuch0" link add x type soft netdev nosuch0
    refuses 1 "their names have 1 to 15 bytes" link add x type soft netdev 0123456789abcdef
    refuses 1 "needs 'pci'" link add x type vfio
    refuses 1 "'iommu' is for links of type vfio" link add x type soft iommu none
    refuses 1 "'group' is for links of type vfio" link add x type soft group 0
    refuses 1 "getent group" link add x type soft group no-such-group
    refuses 1 "power of two" link add x type soft max-page-size 5000
    refuses 1 "cannot find the socket" link add x type vfio-user socket nowhere
    json_is 'length == 1' rnicctl -j link show
}

@test "an adapter that runs already is added by a relative path" {
    start_rnicd
    cd "$RNIC_RUNTIME_DIR"
    spawn adapter rnic-adapter --socket mana.sock
    wait_until rnicctl link add outside type vfio-user socket mana.sock
    json_is ".[0] | .state == \"running\" and .address == \"$PWD/mana.sock\"" rnicctl -j dev show outside
}

@test "a reset ends a device's programs and brings it back" {
    start_rnicd
    spawn watcher rnicctl run -- stdbuf -oL ibv_asyncwatch
    wait_until grep -q 'async event FD' watcher.log
    rnicctl dev reset rnic0
    wait_until grep -q IBV_EVENT_DEVICE_FATAL watcher.log
    json_is '.[0] | .state == "running" and .restarts == 1' rnicctl -j dev show
}

@test "a device that is set to a namespace is hidden from programs in others" {
    need_namespaces
    start_rnicd
    spawn blue unshare -Urn sh -c 'echo inside && exec sleep 3600'
    wait_until grep -q inside blue.log
    rnicctl dev set rnic0 netns "$(pid_of blue)"
    json_is ".[0].netns == \"$(pid_of blue)\"" rnicctl -j dev show
    run ! rnicctl run -- ibv_devinfo -d rnic0
    nsenter -t "$(pid_of blue)" -U -n --preserve-credentials rnicctl run -- ibv_devinfo -d rnic0
    for namespace in self /proc/self/ns/net all; do
        rnicctl dev set rnic0 netns "$namespace"
        rnicctl run -- ibv_devinfo -d rnic0
    done
    refuses 1 "there is no network namespace 'green'" dev set rnic0 netns green
}

@test "packet faults are set, shown and cleared" {
    start_rnicd
    rnicctl fault rnic0 drop 7% duplicate 0.25 delay 100% delay-time 250us seed 9 link down
    json_is '. == {drop: 0.07, duplicate: 0.25, reorder: 0, corrupt: 0, delay: 1, delay_us: 250,
        seed: 9, link_down: true}' rnicctl -j fault rnic0
    [[ $(rnicctl fault rnic0) =~ drop\ +7%.*0.25\ ms.*link\ +down ]]
    wait_until json_is '.[0].state == "DOWN"' rnicctl -j link show
    refuses 1 "delay_us" fault rnic0 delay-time 11
    rnicctl fault rnic0 clear
    json_is '.drop == 0 and .link_down == false' rnicctl -j fault rnic0
    wait_until json_is '.[0].state == "ACTIVE"' rnicctl -j link show
}

@test "the PF fails, delays and asks for a reset on request" {
    start_rnicd
    rnicctl fault rnic0 pf fail status 0x31 count 1
    refuses 1 "status 0x31" stats rnic0
    rnicctl fault rnic0 pf late delay-time 20ms
    json_is '.[0].driver.pf_command_failures == 1' rnicctl -j stats rnic0
    rnicctl fault rnic0 event reset-request
    wait_until json_is '.[0] | .state == "running" and .restarts == 1' rnicctl -j dev show
}

@test "the log level changes at once" {
    start_rnicd
    refuses 1 "there is no method 'first'" call first
    rnicctl log level debug
    refuses 1 "there is no method 'second'" call second
    grep -q "refused 'second'" daemon.log
    run ! grep first daemon.log
    refuses 1 "must be one of" call log.set_level '{"level": "loud"}'
}
