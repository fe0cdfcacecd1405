/* Compares the traces RNIC_TRACE.N and RNIC_REFERENCE_TRACE.N, step by step. */
#include <inttypes.h>

#include "rulings.h"
#include "trace.h"

#define NAME(constant) [constant] = #constant
static const char *const action_names[ACTION_COUNT] = {
    NAME(SEND),         NAME(SEND_IMM),     NAME(WRITE),    NAME(WRITE_IMM), NAME(READ),
    NAME(FETCH_ADD),    NAME(COMPARE_SWAP), NAME(SEND_INV), NAME(REGISTER),  NAME(MODIFY),
    NAME(ATOMIC_WRITE), NAME(FLUSH),        NAME(RESIZE),   NAME(MULTICAST),
};
static const char *const mistake_names[MISTAKE_COUNT] = {
    NAME(NONE),       NAME(LOCAL_KEY),         NAME(LOCAL_DOMAIN),    NAME(LOCAL_RANGE),
    NAME(REMOTE_KEY), NAME(REMOTE_DOMAIN),     NAME(REMOTE_RANGE),    NAME(REMOTE_RIGHTS),
    NAME(MISALIGNED), NAME(NO_RECEIVE),        NAME(SHORT_RECEIVE),   NAME(RECEIVE_KEY),
    NAME(WRONG_QKEY), NAME(TOO_MANY_SEGMENTS), NAME(WRONG_TRANSPORT),
};
static const char *const field_names[FIELD_COUNT] = {
    NAME(RESULT),          NAME(SEND_STATUS),      NAME(SEND_OPCODE),
    NAME(NEXT_STATUS),     NAME(RECEIVE_STATUS),   NAME(RECEIVE_OPCODE),
    NAME(RECEIVE_LENGTH),  NAME(RECEIVE_FLAGS),    NAME(RECEIVE_IMMEDIATE),
    NAME(REQUESTER_STATE), NAME(RESPONDER_STATE),  NAME(REQUESTER_EVENT),
    NAME(RESPONDER_EVENT), NAME(REQUESTER_MEMORY), NAME(RESPONDER_MEMORY),
};

/* Prints each ruling the first time that it is used. */
static void cite(const char *ruling)
{
    static const char *cited[64];
    size_t i = 0;

    while (i < 63 && cited[i] && cited[i] != ruling)
        i++;
    if (cited[i] != ruling)
        fprintf(stderr, "# differs from the reference, rightly: %s\n", cited[i] = ruling);
}

/* Returns how many fields differ with no ruling. */
static int compare(const struct program *program, const struct step *step,
                   const struct observation *ours, const struct observation *theirs)
{
    bool rulings_apply = setting("RNIC_REFERENCE_IS_RXE", 0);
    int unexplained = 0;

    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (ours->fields[field] == theirs->fields[field])
            continue;

        const char *ruling = rulings_apply ? find_ruling(step, field, ours->fields[field]) : NULL;

        if (ruling) {
            cite(ruling);
            continue;
        }
        unexplained++;
        fprintf(stderr,
                "# %s, %s, mistake %s: %s is %" PRId64 ", and %" PRId64 " on the reference "
                "(length %u, flags %#x, window %d, state %d to %d, mask %#x)\n",
                program->name, action_names[step->action], mistake_names[step->mistake],
                field_names[field], ours->fields[field], theirs->fields[field], step->length,
                step->flags, step->through_window, step->from, step->to, step->mask);
    }
    return unexplained;
}

TEST_WITH(the_traces_are_compared, PROGRAMS, 60)
{
    struct program program = program_start(_i);
    FILE *our_trace = trace_open("RNIC_TRACE", _i, "r");
    FILE *their_trace = trace_open("RNIC_REFERENCE_TRACE", _i, "r");
    struct observation ours, theirs;
    int steps = 0, unexplained = 0;

    for (; fread(&ours, sizeof(ours), 1, our_trace); steps++) {
        struct step step = step_draw(&program.random, program.type);

        ck_assert_uint_eq(fread(&theirs, sizeof(theirs), 1, their_trace), 1);
        unexplained += compare(&program, &step, &ours, &theirs);
    }
    assert_done(fclose(our_trace));
    assert_done(fclose(their_trace));
    ck_assert_int_gt(steps, 0);
    ck_assert_msg(!unexplained, "%d differences that no rule explains", unexplained);
}
