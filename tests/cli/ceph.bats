# Ceph's RDMA messenger: a monitor, an OSD and a client that talk by nothing else.

load ../wire/hosts

cluster() {
    local id=5c9a2d3e-0000-4000-8000-000000000001
    cat >ceph.conf <<END
[global]
fsid = $id
mon host = v2:192.0.2.1:3300
public addr = 192.0.2.1
ms bind msgr1 = false
ms type = async+rdma
ms async rdma device name = rnic0
ms async rdma gid idx = $(rnicctl -j gid show | jq 'map(select(.address == "192.0.2.1"))[0].index')
ms async rdma receive buffers = 512
ms async rdma receive queue len = 128
ms async rdma send buffers = 128
ms async rdma buffer size = 32768
ms async rdma polling us = 0
auth cluster required = none
auth service required = none
auth client required = none
run dir = $PWD
admin socket =
log file = $PWD/\$name.log
crash dir = $PWD
mon data = $PWD/mon
mon data avail crit = 0
mon cluster log file = $PWD/cluster
paxos propose interval = 0.05
osd data = $PWD/osd
osd objectstore = memstore
osd pool default size = 1
osd crush chooseleaf type = 0
END
    export CEPH_CONF=$PWD/ceph.conf
    mkdir osd
    monmaptool --create --fsid $id --addv a '[v2:192.0.2.1:3300]' monmap
    ceph-mon -i a --mkfs --monmap monmap
    ceph-mon -i a -f &
    ceph osd create
    ceph-osd -i 0 --mkfs
    ceph-osd -i 0 -f &
    ceph osd pool create pool 1
    rados -p pool put object sent
    rados -p pool get object back
}

@test "Ceph stores an object and gives it back" {
    need ceph-mon ceph-osd rados
    make_hosts
    head -c 4M /dev/urandom >sent
    spawn_at a job rnicctl run --job --summary -- bash -ec "$(declare -f cluster); cluster"
    DEADLINE=$((3 * DEADLINE)) finish job
    cmp sent back
    (($(grep -Po 'bytes and received \K\d+' job.log) >= 2 * 4 << 20))
}
