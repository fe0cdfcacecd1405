/*
 * A lane's work is never left for good while its program has stopped polling, which it may do at
 * any moment, and its progress thread sleeps.
 *
 * Models src/provider/host/progress.c. Asking to be woken and looking again are one step here, and
 * so are a peer's frame and its taking of the wish: ring_sleep.pml shows that they may be.
 */
#define FRAMES 2

#define AWAKE 0
#define DOZING 1
#define ASLEEP 2

#define ASK_LOOK 1
#define ASK_REST 2

/* The engine and its rings. */
bool request, ack; /* have arrived */
bool waiting, room;
byte sleep;
bool wants_room, eager, unsettled, timer;

/* The lane. `alarm` says that the thread will come back by itself. */
bool locked, polls, attended, resting = true, alarm, bell;
byte asks;

active proctype peer() {
    byte sent;
    bool wake;

end: do
    :: if
        :: d_step { sent < FRAMES -> sent++; request = true; wake = sleep != AWAKE; sleep = AWAKE }
        :: d_step { sent < FRAMES -> sent++; ack = true; wake = sleep == ASLEEP;
            sleep = (wake -> AWAKE : sleep) }
        :: d_step { waiting && !room -> room = true; wake = wants_room; wants_room = false }
        fi;
        d_step { bell = bell || wake; wake = false }
    od
}

inline poll_engines() {
    d_step { request = false; ack = false; waiting = waiting && !room; room = false }
}

/* A timer is due when it is looked at, or not yet. */
inline look() {
    if :: timer = false :: skip fi
}

inline rest() {
    sleep = (eager -> ASLEEP : DOZING);
    wants_room = wants_room || waiting;
    unsettled = false;
#ifdef MUTANT_NO_SECOND_LOOK
    resting = true
#else
    resting = !request && !ack && !room
#endif
}

/* progress_leave() and settle() */
inline leave() {
    atomic {
#ifndef MUTANT_NEW_WAIT_IS_NOT_SETTLED
        rests = rests || (resting && unsettled);
#endif
#ifndef MUTANT_NEW_TIMER_IS_NOT_SETTLED
        rests = rests || (resting && timer && !alarm);
#endif
        rests = rests || (asks & ASK_REST);
        if :: asks & ASK_LOOK -> resting = false; look() :: else fi;
        asks = 0
    }
    if
    :: d_step { rests -> rest(); wake = !resting || (timer && !alarm); resting = !wake; rests = false }
    :: else
    fi;
    locked = false;
#ifndef MUTANT_PROGRAM_DOES_NOT_RING
    d_step { bell = bell || wake; wake = false }
#endif
}

active proctype program() {
    bool rests, wake, has_posted;

    do
    :: polls = true; /* poll_lane() */
        if
        :: d_step { !locked -> locked = true }
            poll_engines();
            leave()
        :: locked
        fi
    :: atomic { !locked && !has_posted -> /* a doorbell */
            locked = true;
            has_posted = true;
            if :: timer = true :: waiting = true; unsettled = true fi
        }
        leave()
    :: d_step { !locked && !eager -> /* progress_arm() */
            locked = true;
            eager = true;
            polls = false;
#ifndef MUTANT_ARMING_LEAVES_IT_DOZING
            rests = true
#endif
        }
        leave()
    :: break
    od
}

/* leave_to_program(), for a lane that the thread could not take, or did not try to. */
inline ask(what) {
    asks = asks | what;
#ifdef MUTANT_NO_TICK_AFTER_ASKING
    alarm = false
#else
    alarm = true
#endif
}

/* believes_polls() */
inline judge() {
    if :: attended = polled :: attended = false fi;
    polled = false;
    rung = false
}

/* What serve() does before this, a poll by the program can do. */
inline hand_over() {
    if
    :: locked -> ask(ASK_REST)
    :: d_step { !locked -> locked = true }
        d_step { rest(); alarm = timer || !resting }
        locked = false
    fi
}

active proctype progress() {
    bool rung, polled;

    do
    :: d_step { rung = bell; bell = false }
        d_step { polled = polls; polls = false }
        if /* review() */
        :: atomic { attended && polled && !rung -> polled = false } ask(ASK_LOOK)
        :: atomic { !(attended && polled && !rung) && locked -> judge() }
            ask((attended -> ASK_LOOK : ASK_LOOK | ASK_REST))
        :: atomic { !(attended && polled && !rung) && !locked -> locked = true; look(); judge() }
            poll_engines();
            d_step {
                resting = false;
#ifndef MUTANT_OLD_ASKS_ARE_KEPT
                asks = 0;
#endif
                alarm = true;
                locked = false
            }
            if :: !attended -> hand_over() :: else fi
        fi;
#ifdef MUTANT_BELL_IS_READ_AFTER_THE_ROUND
        bell = false;
#endif
end:    bell || alarm
    od
}

active proctype all_is_done() {
    timeout;
    assert(!request && !(ack && eager) && !waiting && !timer)
}
