/*
 * A program that arms one of MANA's own CQs, polls it empty and sleeps is woken by the next entry.
 *
 * Models native_arm() in src/provider/queue/poll_native.c against src/engine/queue/cq.c and eq.c.
 * A doorbell may be late by any time, as a posted write is, and here a later one may even replace
 * it. Counters do not wrap here: tests/adapter/queue/rings.c covers that.
 */
#define ENTRIES 4
#define NONE 255

byte cq_producer, eq_producer, interrupts;
byte cq_doorbell = NONE, eq_doorbell = NONE; /* each an index, with the arm bit */

/* MANA takes no index twice, so arming with nothing polled names the next one. */
inline arm() {
    if
#ifndef MUTANT_INDEX_AHEAD
    :: rung == cq_producer /* it is armed still */
#endif
    :: else ->
        d_step { rung = (rung == NONE || consumer > rung -> consumer : rung + 1) }
        cq_doorbell = rung
    fi
}

active proctype program() {
    byte consumer, eq_consumer, pending, rung = NONE;

    do
    :: consumer == ENTRIES -> break
    :: else ->
        arm();
        if :: arm() :: skip fi; /* verbs allows it */
        do
        :: consumer < cq_producer -> consumer++
        :: else -> break
        od;
        do /* ibv_get_cq_event(), which must not block for ever */
        :: consumer < ENTRIES && !pending ->
            d_step { interrupts -> interrupts = 0 }
            if
            :: eq_consumer < eq_producer ->
                d_step { pending = eq_producer - eq_consumer; eq_consumer = eq_producer }
                eq_doorbell = eq_consumer
            :: else
            fi
        :: else -> pending = (pending -> pending - 1 : 0); break
        od
    od
}

inline raise_vector() {
    eq_armed = false;
    interrupts++
}

inline notify() {
    if
    :: cq_armed ->
        cq_armed = false;
        eq_producer++;
        if :: eq_armed -> raise_vector() :: else fi
    :: else
    fi
}

active proctype adapter() {
    bool cq_armed, eq_armed = true;
    byte index;

end: do
    :: cq_producer < ENTRIES -> cq_producer++; notify()
    :: d_step { cq_doorbell != NONE -> index = cq_doorbell; cq_doorbell = NONE }
        cq_armed = true;
#ifndef MUTANT_CQ_WAITS_FOR_NEXT
        if :: index < cq_producer -> notify() :: else fi
#endif
    :: d_step { eq_doorbell != NONE -> index = eq_doorbell; eq_doorbell = NONE }
        eq_armed = true;
#ifndef MUTANT_EQ_WAITS_FOR_NEXT
        if :: index < eq_producer -> raise_vector() :: else fi
#endif
    od
}
