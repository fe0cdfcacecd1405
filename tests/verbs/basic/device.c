/* Queries of the device, its port and its tables. */
#include <endian.h>
#include <fcntl.h>

#include "fixture/expect.h"

TEST_FIXTURE(open_ends, destroy_all);

static const int bad_ports[] = {0, 2, 255};

TEST(the_device_list_is_counted_and_ends_in_null)
{
    int count = -1;
    struct ibv_device **list = ibv_get_device_list(&count);

    ck_assert_int_ge(count, 1);
    ck_assert_ptr_nonnull(list[count - 1]);
    ck_assert_ptr_null(list[count]);
    ibv_free_device_list(list);
}

TEST(an_open_device_outlives_its_list)
{
    struct ibv_device *device = here.context->device;

    ck_assert_str_ne(ibv_get_device_name(device), "");
    ck_assert_int_eq(device->transport_type, IBV_TRANSPORT_IB);
    ck_assert_int_eq(device->node_type, IBV_NODE_CA);
    ck_assert_uint_ne(limits.node_guid, 0);
    ck_assert_uint_eq(ibv_get_device_guid(device), limits.node_guid);
}

TEST(a_context_has_what_programs_rely_on)
{
    ck_assert_int_ge(here.context->num_comp_vectors, 1);
    ck_assert_int_eq(fcntl(here.context->async_fd, F_GETFD), FD_CLOEXEC);
    ck_assert_int_eq(fcntl(here.channel->fd, F_GETFD), FD_CLOEXEC);
    ck_assert_int_eq(limits.phys_port_cnt, 1);
    ck_assert_int_ge(limits.max_pkeys, 1);
    ck_assert_int_ge(limits.max_sge_rd, 1);
    ck_assert(limits.page_size_cap & PAGE);
}

TEST(the_port_is_active_ethernet)
{
    ck_assert_int_eq(port.state, IBV_PORT_ACTIVE);
    ck_assert_int_eq(port.link_layer, IBV_LINK_LAYER_ETHERNET);
    ck_assert(port.flags & IBV_QPF_GRH_REQUIRED);
    ck_assert_int_ge(port.active_mtu, IBV_MTU_1024);
    ck_assert_int_le(port.active_mtu, port.max_mtu);
    ck_assert_uint_ge(port.max_msg_sz, 8 << 20);
}

TEST(the_extended_query_agrees_with_the_plain_one)
{
    struct ibv_device_attr_ex attr;

    memset(&attr, 0xff, sizeof(attr));
    assert_done(ibv_query_device_ex(here.context, NULL, &attr));
    ck_assert_str_eq(attr.orig_attr.fw_ver, limits.fw_ver);
    ck_assert_uint_eq(attr.orig_attr.node_guid, limits.node_guid);
    ck_assert_int_eq(attr.orig_attr.max_qp_wr, limits.max_qp_wr);
    ck_assert_uint_eq(attr.orig_attr.device_cap_flags, limits.device_cap_flags);
    ck_assert_uint_eq(attr.phys_port_cnt_ex, 1);
    ck_assert_uint_eq(attr.max_dm_size, 0);
    ck_assert_int_eq(
        ibv_query_device_ex(here.context, &(struct ibv_query_device_ex_input){1}, &attr), EINVAL);
}

TEST(the_gid_table_agrees_with_single_queries)
{
    struct ibv_gid_entry table[256], entry;
    ssize_t count = ibv_query_gid_table(here.context, table, 256, 0);
    union ibv_gid plain;

    ck_assert_int_ge(count, 1);
    for (ssize_t i = 0; i < count; i++) {
        ck_assert_uint_eq(table[i].port_num, PORT);
        ck_assert_uint_eq(table[i].gid_type, IBV_GID_TYPE_ROCE_V2);
        ck_assert_uint_ne(table[i].ndev_ifindex, 0);
        assert_done(ibv_query_gid_ex(here.context, PORT, table[i].gid_index, &entry, 0));
        ck_assert_mem_eq(&entry, &table[i], sizeof(entry));
        assert_done(ibv_query_gid(here.context, PORT, (int)table[i].gid_index, &plain));
        ck_assert_mem_eq(&plain, &entry.gid, sizeof(plain));
    }
    ck_assert_int_eq(ibv_query_gid_table(here.context, table, count - 1, 0), -EINVAL);
    ck_assert_int_eq(ibv_query_gid_table(here.context, table, 256, 1), -EINVAL);
}

TEST(each_listed_gid_carries_traffic)
{
    struct ibv_gid_entry table[256];
    ssize_t count = ibv_query_gid_table(here.context, table, 256, 0);

    ck_assert_int_ge(count, 1);
    for (ssize_t i = 0; i < count; i++) {
        path.ah_attr.grh.sgid_index = table[i].gid_index;
        path.ah_attr.grh.dgid = table[i].gid;
        here.qp = there.qp = NULL;
        connect_ends(IBV_QPT_RC);
        assert_connection_works();
    }
}

TEST(an_empty_gid_index_reads_as_empty_and_cannot_be_used)
{
    int last = port.gid_tbl_len - 1;
    struct ibv_qp *qp = add_qp(&here, IBV_QPT_RC);
    struct ibv_gid_entry entry;

    ck_assert_int_eq(ibv_query_gid_ex(here.context, PORT, last, &entry, 0), ENODATA);
    assert_done(ibv_query_gid(here.context, PORT, last, &entry.gid));
    ck_assert(is_zero(&entry.gid, sizeof(entry.gid)));
    path.ah_attr.grh.sgid_index = last;
    move(qp, IBV_QPS_INIT);
    ck_assert_int_ne(try_move(qp, IBV_QPS_RTR), 0);
    ck_assert_int_eq(state_of(qp), IBV_QPS_INIT);
}

TEST(gid_indexes_outside_the_table_are_refused)
{
    struct ibv_gid_entry entry;

    ck_assert_int_eq(ibv_query_gid(here.context, PORT, -1, &entry.gid), -1);
    ck_assert_int_eq(ibv_query_gid(here.context, PORT, port.gid_tbl_len, &entry.gid), -1);
    ck_assert_int_eq(ibv_query_gid_ex(here.context, PORT, port.gid_tbl_len, &entry, 0), EINVAL);
    ck_assert_int_eq(ibv_query_gid_ex(here.context, PORT, 0, &entry, 1), EINVAL);
}

TEST(the_only_pkey_is_the_default_one)
{
    struct ibv_qp *qp = add_qp(&here, IBV_QPT_RC);
    __be16 pkey;

    assert_done(ibv_query_pkey(here.context, PORT, 0, &pkey));
    ck_assert_uint_eq(pkey, 0xffff);
    ck_assert_int_eq(ibv_get_pkey_index(here.context, PORT, pkey), 0);
    ck_assert_int_eq(ibv_get_pkey_index(here.context, PORT, htobe16(0x8001)), -1);
    ck_assert_int_eq(ibv_query_pkey(here.context, PORT, port.pkey_tbl_len, &pkey), -1);
    ck_assert_int_eq(ibv_query_pkey(here.context, PORT, -1, &pkey), -1);
    path.pkey_index = port.pkey_tbl_len;
    ck_assert_int_eq(try_move(qp, IBV_QPS_INIT), EINVAL);
}

TEST_EACH(a_port_that_does_not_exist_is_refused_everywhere, bad_ports)
{
    struct ibv_qp *qp = add_qp(&here, IBV_QPT_RC);
    struct ibv_gid_entry entry;
    __be16 pkey;

    ck_assert_int_eq(ibv_query_port(here.context, bad_ports[_i], &port), EINVAL);
    ck_assert_int_eq(ibv_query_gid(here.context, bad_ports[_i], 0, &entry.gid), -1);
    ck_assert_int_eq(ibv_query_gid_ex(here.context, bad_ports[_i], 0, &entry, 0), EINVAL);
    ck_assert_int_eq(ibv_query_pkey(here.context, bad_ports[_i], 0, &pkey), -1);
    path.port_num = bad_ports[_i];
    ck_assert_int_eq(try_move(qp, IBV_QPS_INIT), EINVAL);
    path.port_num = PORT;
    move(qp, IBV_QPS_INIT);
    path.ah_attr.port_num = bad_ports[_i];
    ck_assert_int_eq(try_move(qp, IBV_QPS_RTR), EINVAL);
}
