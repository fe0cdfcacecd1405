/* Turns failures into explanations for the queue pair's owner. */
#pragma once

#include "rdma/objects.h"

/* Takes every record that the adapter has made so far, so that the journal is up to date. Waits. */
void faults_collect(struct device *device);

/* The same for every device. Waits. */
void faults_collect_all(void);

/* Has a task do that, because the adapter has said that it holds some. */
void faults_collect_soon(struct device *device);

/*
 * Explains an error completion from its vendor code alone, for an adapter that keeps no records.
 * `opcode` is the request's `enum ibv_wr_opcode`, or -1 for a receive.
 */
void faults_note_completion(struct qp *qp, uint32_t vendor_code, int opcode);

/* Explains MANA's fatal event, which gives no cause. */
void faults_note_fatal_event(struct qp *qp);

/* Keeps an explanation for a context's owner, or returns false if that user has had too many. */
bool context_explain(struct context *context, const struct device *device, const char *kind,
                     uint32_t qp, const char *status, const char *message);
