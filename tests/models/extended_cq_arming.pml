/*
 * A program that arms an extended CQ, polls it empty and sleeps is woken by the next completion.
 *
 * Models extended_arm() in src/provider/queue/poll_extended.c against engine_cq_complete() and
 * raise_event() in src/engine/rdma/completion_queue.c. These rely on fences, so stores here wait in a
 * buffer, for any time or until a fence, while later loads go ahead.
 */
#define COMPLETIONS 3

/* What the other side can see, and what the writer has stored. */
byte entries, entries_stored;
byte arms[2], arms_stored[2]; /* for any completion; for solicited ones */
byte polled, polled_stored;

byte events, events_taken;

active proctype store_buffers() {
end: do
    :: d_step { entries < entries_stored -> entries++ }
    :: d_step { polled < polled_stored -> polled++ }
    :: d_step { arms[0] < arms_stored[0] -> arms[0]++ }
    :: d_step { arms[1] < arms_stored[1] -> arms[1]++ }
    od
}

active proctype program() {
    bit kind;

    do
    :: polled_stored == COMPLETIONS -> break
    :: else ->
        if :: kind = 0 :: kind = 1 fi;
        arms_stored[kind]++;
#ifndef MUTANT_NO_FENCE_AFTER_ARMING
        arms[kind] == arms_stored[kind] && polled == polled_stored;
#endif
        do
        :: polled_stored < entries -> polled_stored++
        :: else -> break
        od;
        if
        :: polled_stored < COMPLETIONS -> events > events_taken; events_taken++ /* must not block for ever */
        :: else
        fi
    od
}

inline is_armed(solicited, result) {
    result = arms[0] != served[0];
    result = result || (solicited && arms[1] != served[1])
}

active proctype adapter() {
    byte served[2];
    bool solicited, wrote_solicited, due, armed, scheduled;

    do
    :: entries_stored < COMPLETIONS -> /* engine_cq_complete(); the last is always solicited */
        if :: solicited = true :: entries_stored < COMPLETIONS - 1 -> solicited = false fi;
        is_armed(solicited, armed);
        d_step { due = due || armed; wrote_solicited = wrote_solicited || solicited; scheduled = true }
        entries_stored++
    :: scheduled -> /* raise_event() */
#ifndef MUTANT_NO_FENCE_AFTER_ENTRY
        entries == entries_stored;
#endif
#ifndef MUTANT_NO_LOOK_AFTER_ENTRY
        is_armed(wrote_solicited, armed);
        due = due || (armed && polled != entries_stored);
#endif
        if
        :: due ->
            served[0] = arms[0];
            served[1] = arms[1];
            entries == entries_stored; /* the event is stored with release */
            events++;
            assert(events <= arms_stored[0] + arms_stored[1])
        :: else
        fi;
        d_step { due = false; wrote_solicited = false; scheduled = false }
    :: else -> break
    od
}
