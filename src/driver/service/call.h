/*
 * One request from a client, which its handler answers at once or from a later callback.
 *
 * Answering frees the call. Until then the call, its parameters and its client stay valid, even if
 * the client goes; the answer is then dropped.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>

struct call;
struct client;

/* Returns who asked. */
struct client *call_client(const struct call *call);

/* Returns the name of the method. */
const char *call_method(const struct call *call);

/* Returns the name of the verb that the provider makes the call for, or else the method's. */
const char *call_verb(const struct call *call);

/*
 * Hands a descriptor that came with the request to the caller. Returns -EBADF if there is none at
 * this index. Those that nobody takes are closed with the call.
 */
int call_take_fd(struct call *call, size_t index);

/* Answers with a result and drops the reference to it. NULL, as from json_pack, answers ENOMEM. */
void call_reply(struct call *call, json_t *result);

/*
 * As call_reply, and passes copies of the descriptors: the caller keeps its own. At the descriptor
 * limit the answer goes without them.
 */
void call_reply_fds(struct call *call, json_t *result, const int *fds, size_t count);

/* Answers with a result that is JSON text on one line already, which is faster for a long one. */
void call_reply_text(struct call *call, const char *result, size_t length);

/* Answers with an empty object. */
void call_done(struct call *call);

/*
 * Refuses the call with a negative errno value and a sentence for a person, in lower case with no
 * full stop. The client reads
 * {"code": -32000, "message": SENTENCE, "data": {"errno": 22, "name": "EINVAL"}}.
 */
void call_fail(struct call *call, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
