# What a reload changes, and what it leaves alone.

load ../cli/helpers

# Prints each device's name and adapter, which are the same as long as it has not been replaced.
adapters() {
    rnicctl -j dev show | jq -c 'map({(.device): .adapter_pid}) | add'
}

configure() {
    printf '%s\n' "$@" >rnicd.conf
}

still_moves_data() {
    wait_until json_is '.processes[0].rates.sent_bytes > 0' rnicctl -j top --interval 50ms --count 1
}

@test "only changed links are replaced, and programs on the others go on" {
    start_rnicd '[link kept]' '[link changed]' '[link dropped]'
    rnicctl link add manual type soft
    start_holder holder holder busy
    before=$(adapters)
    configure '[daemon]' 'log_level = warning' '[link kept]' '[link changed]' 'extensions = no' '[link new]'
    rnicctl reload
    json_is "keys == [\"changed\", \"kept\", \"manual\", \"new\"] and .changed != $before.changed
        and .kept == $before.kept and .manual == $before.manual" adapters
    json_is '.log_level == "warning"' rnicctl -j status
    still_moves_data
}

@test "a file with a mistake, or none, leaves everything as it was" {
    start_rnicd '[link rnic0]'
    start_holder holder holder busy
    before=$(adapters)
    configure '[daemon]' 'log_level = debug' '[link other]' 'type = hard'
    refuses 1 "stays as it was: rnicd.conf:4: type is 'hard'" reload
    configure '[daemon]' 'log_level = debug' '[link rnic0]' 'netdev = nosuch0'
    refuses 1 "there is no interface 'nosuch0'" reload
    configure '[link other]' 'type = vfio-user' "socket = $PWD/none"
    refuses 1 "link other cannot start" reload
    rm rnicd.conf
    refuses 1 "cannot read it" reload
    [[ $(adapters) == "$before" ]]
    json_is '.log_level == "info" and .healthy' rnicctl -j status
    still_moves_data
}

@test "a changed link that cannot start gets its old settings back" {
    start_rnicd '[link rnic0]' 'vectors = 8'
    configure '[link rnic0]' 'type = vfio-user' "socket = $PWD/none"
    refuses 1 "link rnic0 cannot start" reload
    json_is '.[0] | .type == "soft" and .vectors == 8 and .state == "running"' rnicctl -j dev show
}

@test "a link that cannot start is a problem until a reload finds it" {
    start_rnicd '[link rnic0]' '[link late]' 'type = vfio-user' "socket = $RNIC_RUNTIME_DIR/late.sock"
    [[ $(rnicctl status) == *degraded*"link late cannot start"* ]]
    rnicctl reload
    spawn adapter rnic-adapter --socket "$RNIC_RUNTIME_DIR/late.sock"
    wait_until sh -c 'rnicctl reload && rnicctl dev show late'
    json_is .healthy rnicctl -j status
}

@test "SIGHUP reloads, and new limits apply at once" {
    start_rnicd
    configure '[limits]' 'max_objects = 2'
    kill -HUP "$(pid_of daemon)"
    wait_until grep -q reloaded daemon.log
    run -1 rnicctl run -- holder holder idle
    contains "$output" "max_objects = 2"
    configure nonsense
    kill -HUP "$(pid_of daemon)"
    wait_until grep -q 'stays as it was: rnicd.conf:1:' daemon.log
}
