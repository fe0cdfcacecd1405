/* Watches a request's buffers from its post until the program has them back. Under the lock. */
#pragma once

#include "library/model.h"

/* It has no buffers unless every segment lies in a region that we know, and that allows it. */
struct request *request_new(struct object *owner, struct ibv_pd *pd, enum request_kind kind,
                            const struct ibv_sge *sges, int count);

void request_free(struct request *request);

/* Notes what the buffers of a send hold. */
void request_watch(struct request *request);

/* Perhaps gives a read or receive a shadow. If so it returns true, and the segment to post. */
bool request_divert(struct request *request, struct ibv_pd *pd, struct ibv_sge *sge);

/* Reports a send whose buffers have changed. */
void request_verify(struct request *request);

/* For a read or receive that has succeeded: gives the program `length` bytes that it brought. */
void request_land(struct request *request, uint64_t length);

/* The program is being given a message, which may tell it that its sends have arrived. */
void requests_answer(void);

/* The program is deregistering a region, or with NULL unmapping a range. */
void requests_lose(const struct region *region, uintptr_t start, uint64_t length);

/* Cuts the requests from a region that is gone. */
void requests_forget_region(const struct region *region);
