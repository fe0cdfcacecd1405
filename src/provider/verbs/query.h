/* Device, port, GID and P_Key queries. Each returns as its manual page says. */
#pragma once

#include "verbs/context.h"

/* Keeps the `attributes` of context.open. */
void query_read_limits(struct context *context, const json_t *attributes);

int query_device(struct ibv_context *base, struct ibv_device_attr *attr);
int query_device_ex(struct ibv_context *base, const struct ibv_query_device_ex_input *input,
                    struct ibv_device_attr_ex *attr, size_t size);
int query_clock(struct ibv_context *base, struct ibv_values_ex *values);

int query_port(struct ibv_context *base, uint8_t port, struct ibv_port_attr *attr, size_t size);

/* For the exported ibv_query_port(), whose structure ends at `flags`. */
int query_port_short(struct ibv_context *base, uint8_t port, struct _compat_ibv_port_attr *attr);

int query_gid(struct ibv_context *base, uint8_t port, int index, union ibv_gid *gid);
int query_gid_type(struct ibv_context *base, uint8_t port, unsigned index, int *type);
int query_gid_entry(struct ibv_context *base, uint32_t port, uint32_t index,
                    struct ibv_gid_entry *entry, uint32_t flags, size_t size);
ssize_t query_gid_table(struct ibv_context *base, struct ibv_gid_entry *entries, size_t room,
                        uint32_t flags, size_t size);

/* The index of one of the port's GIDs, or a negative errno. */
int query_gid_index(struct context *context, uint8_t port, const union ibv_gid *gid);

int query_pkey(struct ibv_context *base, uint8_t port, int index, __be16 *pkey);
int query_pkey_index(struct ibv_context *base, uint8_t port, __be16 pkey);
