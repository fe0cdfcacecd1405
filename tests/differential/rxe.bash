# Gives a guest check the kernel's rxe0 to compare with. Its GID 1 is 192.0.2.1.

add_rxe() {
    modprobe -a rdma_rxe rdma_ucm ib_uverbs veth
    ip link add v0 type veth peer name v1
    ip link set v1 up
    ip link set v0 up
    ip address add 192.0.2.1/24 dev v0
    rdma link add rxe0 type rxe netdev v0
    wait_until grep -q c000:0201 /sys/class/infiniband/rxe0/ports/1/gids/1
}
