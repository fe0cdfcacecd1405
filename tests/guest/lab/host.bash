# The host's side of one check: its devices, its guest, and the commands that the guest asks for.
# It runs in a network namespace of its own. docs/lab.md describes what a check may use.

# What a check's .host file may set.
# shellcheck disable=SC2034
{
    ci=false
    kernel=debian
    memory=1G
    cpus=2
    seconds=600
    boots=1
    kernel_args=()
    qemu_args=()
    more_tests=()
}

host_setup() {
    :
}

# After the guest has ended; it fails the check by failing.
host_verify() {
    :
}

# background NAME PROGRAM...: runs until the check ends, with its output in NAME.log.
background() {
    "${@:2}" &>"$LAB_SHARE/$1.log" </dev/null &
    echo $! >"$LAB_SHARE/$1.pid"
}

# add_adapter NAME [OPTION...]: starts rnic-adapter and plugs it in behind a root port of its own.
# ADAPTER_PORT names another place, as QEMU's "bus" and "addr" properties in JSON.
add_adapter() {
    local socket=$RNIC_RUNTIME_DIR/$1.sock place=${ADAPTER_PORT:-\"bus\":\"port-$1\"}
    background "$1" rnic-adapter --socket "$socket" "${@:2}"
    wait_until test -S "$socket"
    [[ -n ${ADAPTER_PORT:-} ]] ||
        qemu_args+=(-device "pcie-root-port,id=port-$1,chassis=$((${#qemu_args[@]} + 1))")
    qemu_args+=(-device "{\"driver\":\"vfio-user-pci\",\"id\":\"$1\",$place,
        \"socket\":{\"type\":\"unix\",\"path\":\"$socket\"}}")
}

add_iommu() {
    qemu_args=(-device 'intel-iommu,intremap=on,caching-mode=on' "${qemu_args[@]}")
    kernel_args+=(intel_iommu=on)
}

# add_tap NAME [ADDRESS/PREFIX...]
add_tap() {
    local address
    ip tuntap add "$1" mode tap
    for address in "${@:2}"; do
        ip address add "$address" dev "$1" nodad 2>/dev/null
    done
    ip link set "$1" up
}

# add_nic TAP [MAC]: gives the guest a virtio interface on that TAP.
add_nic() {
    qemu_args+=(-netdev "tap,id=net-$1,ifname=$1,script=no,downscript=no"
        -device "virtio-net-pci,netdev=net-$1,romfile=${2:+,mac=$2}")
}

# Runs each script that the guest's on_host leaves in the shared folder.
serve_guest() {
    local request
    set +e
    while sleep 0.05; do
        for request in "$LAB_SHARE"/calls/*.request; do
            [[ -e $request ]] || continue
            mv "$request" "$request.taken"
            {
                # shellcheck disable=SC1090
                (source "$request.taken") &>"$request.output" </dev/null
                echo $? >"$request.ending"
                mv "$request.ending" "$request.status"
            } &
        done
    done
}

make_initrd() {
    local tree=$RNIC_RUNTIME_DIR/initrd module count=100
    mkdir -p "$tree"/{bin,modules,root}
    cp "$ROOT/usr/bin/busybox" "$tree/bin/"
    cp "$LAB/initrd-init" "$tree/init"
    if [[ $kernel == debian ]]; then
        for module in $(from_root /usr/sbin/modprobe -d "$ROOT" -S "$(ls "$ROOT/usr/lib/modules")" \
            -a --show-depends 9p 9pnet_virtio | awk '/^insmod/ && !seen[$2]++ { print $2 }'); do
            count=$((count + 1))
            xzcat "$module" >"$tree/modules/$count.ko"
        done
    fi
    (cd "$tree" && find . | cpio -o -H newc --quiet)
}

# A /dev/kvm with no hardware behind it, such as PVM's, opens but cannot boot a stock kernel.
best_accelerator() {
    if [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
        echo kvm
    else
        echo tcg
    fi
}

# share TAG FOLDER [OPTION]
share() {
    qemu_args+=(-virtfs "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap${3:+,$3}")
}

# boot NAME: runs the guest. Its second serial port, which carries TAP, is our standard output.
boot() {
    local image=("$ROOT"/usr/lib/modules/*/vmlinuz) accel=${RNIC_LAB_ACCEL:-$(best_accelerator)} irqchip=
    [[ $kernel == debian ]] || image=("$(iommufd_kernel)")
    # An emulator runs the copies of ERMS a byte at a time, and pays for each level of page table.
    local cpu=max,erms=off,fsrm=off,la57=off
    [[ $accel != kvm ]] || irqchip=,kernel-irqchip=split cpu=max
    ((boots > 1)) || qemu_args+=(-no-reboot)
    make_initrd >"$RNIC_RUNTIME_DIR/initrd.cpio"
    share root "$ROOT" readonly=on
    share source "$RNIC_SOURCE" readonly=on
    share build "$RNIC_BUILD" readonly=on
    share share "$LAB_SHARE"
    declare -p CI LAB_FOLDER LAB_FILTER LAB_COMMAND boots more_tests "${!RNIC_TEST_@}" >"$LAB_SHARE/settings"

    # The adapter can reach the guest's memory only if it is shared.
    # shellcheck disable=SC2034 # from_root reads it
    local FROM_ROOT_PREFIX=(timeout --foreground "$seconds")
    from_root /usr/bin/qemu-system-x86_64 -L "$ROOT/usr/share/qemu" -L "$ROOT/usr/share/seabios" \
        -M "q35,memory-backend=memory$irqchip" -accel "$accel" -cpu "$cpu" -smp "$cpus" \
        -object "memory-backend-memfd,id=memory,size=$memory,share=on" \
        -nodefaults -display none -serial "file:$LAB_SHARE/console.log" -serial stdio \
        -kernel "${image[0]}" -initrd "$RNIC_RUNTIME_DIR/initrd.cpio" \
        -append "console=ttyS0 quiet panic=-1 no_timer_check tsc=reliable mitigations=off check=$1 ${kernel_args[*]}" \
        "${qemu_args[@]}" </dev/null 2>"$LAB_SHARE/qemu.log"
}
