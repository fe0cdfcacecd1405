# Prometheus's own judgement of the metrics.

load ../cli/helpers

# The package that has promtool may also start a server, so it is unpacked and not installed.
find_promtool() {
    local folder=$RNIC_BUILD/promtool
    PATH=$PATH:$folder/usr/bin
    ! command -v promtool || return 0
    apt-get download promtool || apt-get download prometheus || cannot_run "apt cannot fetch promtool"
    mkdir -p "$folder"
    dpkg-deb --fsys-tarfile prom*.deb | tar -x -C "$folder" ./usr/bin/promtool
}

@test "promtool accepts the metrics of two kinds of device and an oddly named process" {
    find_promtool
    start_rnicd '[link rnic0]' '[link plain]' 'extensions = no'
    start_holder holder $'a"b\\\e[1m\xff\n}' idle
    rnicctl stats --prometheus qp all >exported
    grep -q '^rnic_qp_sent_bytes_total{.*} 4096$' exported
    promtool check metrics <exported
    run ! promtool check metrics < <(sed 's/\\"/"/' exported)
}
