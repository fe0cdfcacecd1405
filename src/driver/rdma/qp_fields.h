/* The scalar fields of struct ibv_qp_attr, each with the mask bit that selects it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct qp_field {
    const char *name;
    uint32_t mask;
    size_t offset, size;
};

extern const struct qp_field qp_fields[];
extern const size_t qp_field_count;
