/*
 * Neither side of a pair of rings sleeps over a frame that it wants, or over room that it waits for.
 *
 * Models ring_flush() and ring_ask_for_wake() in src/engine/link/ring.c, and links_rest() and
 * wait_on() in links.c. These rely on fences, so stores here wait in a buffer, for any time or until
 * a fence, while later loads go ahead. lane_handover.pml builds on what this shows.
 */
#define ROOM 1  /* frames in a ring */
#define POSTS 2 /* by each side */

#define AWAKE 0
#define DOZING 1
#define ASLEEP 2
#define NEVER 3

/* Each ring, by its reader: what the other side can see, and what its writer has stored. */
byte written[2], written_stored[2];
byte consumed[2], consumed_stored[2];
byte sleep[2], sleep_stored[2];
bool wants_room[2], wants_room_stored[2];
byte urgent[2]; /* the end of the last frame that is not a plain ACK */

bool bell[2];
bool eager[2] = {false, true}; /* side 0 dozes, unless its program arms a CQ */

#define IN _pid
#define OUT (1 - _pid)
#define HAS_INPUT (written[IN] > consumed_stored[IN])
#define HAS_ROOM (written_stored[OUT] - consumed[OUT] < ROOM)
#define FRAMES_SHOWN (written[OUT] == written_stored[OUT])
#define ROOM_SHOWN (consumed[IN] == consumed_stored[IN])
#define WISHES_SHOWN (!sleep_stored[IN] && !wants_room_stored[OUT])

/* engine_send(), up to its flush. Side 1 sends ACKs as well as requests. */
inline send() {
    do
    :: written_stored[OUT] < posted && !waiting && HAS_ROOM ->
        written_stored[OUT]++;
        if
        :: urgent[OUT] = written_stored[OUT]; wakes_from = DOZING
        :: IN == 1 -> wakes_from = (wakes_from == NEVER -> ASLEEP : wakes_from)
        fi
    :: written_stored[OUT] < posted && !waiting && !HAS_ROOM ->
        waiting = true;
#ifndef MUTANT_WRITER_DOES_NOT_INSIST
        wakes_from = DOZING
#endif
    :: else -> break
    od
}

inline flush() {
#ifndef MUTANT_NO_FENCE_AFTER_WRITING
    FRAMES_SHOWN;
#endif
#ifndef MUTANT_NO_FENCE_AFTER_CONSUMING
    ROOM_SHOWN;
#endif
    d_step { wake = took && wants_room[IN]; wants_room[IN] = wants_room[IN] && !took; took = false }
    if
    :: d_step { sleep[OUT] >= wakes_from -> wake = true; sleep[OUT] = AWAKE }
    :: else
    fi;
    d_step { bell[OUT] = bell[OUT] || wake; wake = false; wakes_from = NEVER }
}

inline rest() {
    d_step {
        sleep_stored[IN] = (eager[IN] -> ASLEEP : DOZING);
        wants_room_stored[OUT] = wants_room_stored[OUT] || waiting
    }
#ifndef MUTANT_NO_FENCE_AFTER_ASKING
    WISHES_SHOWN;
#endif
#ifndef MUTANT_NO_SECOND_LOOK_FOR_FRAMES
    busy = HAS_INPUT;
#endif
#ifndef MUTANT_NO_SECOND_LOOK_FOR_ROOM
    busy = busy || (waiting && HAS_ROOM)
#endif
}

active [2] proctype side() {
    byte posted, wakes_from = NEVER; /* the least sleep that the next flush ends */
    bool waiting, took, wake, busy, will_arm;

    if :: will_arm = !eager[IN] :: skip fi;
    do
    :: rest();
end:    if
        :: d_step { busy -> busy = false }
        :: d_step { !busy && bell[IN] -> bell[IN] = false }
        :: d_step { !busy && posted < POSTS -> posted++ }
        :: d_step { !busy && will_arm -> eager[IN] = true; will_arm = false }
        fi;
        d_step { took = HAS_INPUT; consumed_stored[IN] = consumed_stored[IN] + took }
        atomic { waiting = waiting && !HAS_ROOM; send() }
        flush()
    od
}

active [2] proctype store_buffers() {
    bit ring = _pid - 2;

end: do
    :: d_step { written[ring] < written_stored[ring] -> written[ring]++ }
    :: d_step { consumed[ring] < consumed_stored[ring] -> consumed[ring]++ }
    :: d_step { sleep_stored[ring] -> sleep[ring] = sleep_stored[ring]; sleep_stored[ring] = AWAKE }
    :: d_step { wants_room_stored[ring] -> wants_room[ring] = true; wants_room_stored[ring] = false }
    od
}

/* Once nothing more can happen, only ACKs that nobody waits for may be unread. */
active proctype all_is_done() {
    timeout;
    assert(written[0] == POSTS && consumed[0] >= (eager[0] -> POSTS : urgent[0]));
    assert(consumed[1] == POSTS)
}
