/*
 * No doorbell is lost while the adapter goes to sleep and wakes.
 *
 * Models ext_doorbell_ring() and ext_doorbell_collect() in include/extension/doorbell_slots.h, and
 * their use in src/adapter/pci/doorbell.c. Every access there is sequentially consistent, as each
 * statement is here. The tree has the same three levels, with two bits to a word.
 */
#define RINGS 2 /* by thread 1; thread 0 rings once */

#define EXPRESS 7 /* the slot that needs no marks */

byte value[8], leaf[4], branch[2], root, quiet_root;
bool asleep, wants_receives;
bool woken; /* the eventfd's edge */

byte seen[2]; /* the last value that the adapter took, from each thread */
bool receives; /* thread 1 posts receives, which are not urgent */

#define BIT(n) (1 << ((n) % 2))

inline mark(word, index) {
    if
    :: !(word & BIT(index)) -> word = word | BIT(index)
    :: else
    fi
}

inline wake() {
    if
    :: asleep ->
        d_step { was_asleep = asleep; asleep = false }
        if
        :: was_asleep -> woken = true; was_asleep = false
        :: else
        fi
    :: else
    fi
}

proctype thread(byte slot; byte rings; bool urgent) {
    byte position;
    bool was_asleep;

    do
    :: position < rings ->
        position++;
        value[slot] = position;
        if
        :: slot == EXPRESS -> wake()
        :: else ->
#ifdef MUTANT_BRANCH_FIRST
            mark(branch[slot / 4], slot / 2);
            mark(leaf[slot / 2], slot);
#else
            mark(leaf[slot / 2], slot);
            mark(branch[slot / 4], slot / 2);
#endif
            if
            :: !urgent -> mark(quiet_root, slot / 4)
            :: else
            fi;
            if
            :: urgent || wants_receives ->
#ifdef MUTANT_WANTED_RECEIVE_STAYS_QUIET
                if :: urgent -> mark(root, slot / 4) :: else fi;
#else
                mark(root, slot / 4);
#endif
                wake()
            :: else
            fi
        fi
    :: else -> break
    od
}

inline take(word, bits) {
#ifdef MUTANT_PLAIN_CLEAR
    bits = word;
    word = 0
#else
    if
    :: word -> d_step { bits = word; word = 0 }
    :: else -> bits = 0
    fi
#endif
}

/* Moves from a word to the child under its lowest bit. */
inline next(bits, parent, child) {
    d_step { child = 2 * parent + ((bits & 1) -> 0 : 1); bits = bits & (bits - 1) }
}

/* Sets `found` to `noted` if a slot had a value. */
inline deliver(whose, noted) {
    d_step { assert(taken > seen[whose]); seen[whose] = taken; taken = 0; found = found || noted }
}

inline collect(quiet_too, noted) {
    take(root, branches);
    take(value[EXPRESS], taken);
    if :: taken -> deliver(0, noted) :: else fi;
    if
    :: quiet_too -> take(quiet_root, taken); d_step { branches = branches | taken; taken = 0 }
    :: else
    fi;
    do
    :: branches ->
        next(branches, 0, b);
        take(branch[b], leaves);
        do
        :: leaves ->
            next(leaves, b, l);
            take(leaf[l], rung);
            do
            :: rung ->
                next(rung, l, s);
                take(value[s], taken);
                if
                :: taken ->
                    deliver(s != 0, noted);
                    if
                    :: s && wants_receives -> wants_receives = false
                    :: else
                    fi
                :: else
                fi;
                s = 0
            :: else -> break
            od
        :: else -> break
        od
    :: else -> d_step { b = 0; l = 0 } break
    od
}

proctype adapter() {
    bool polling = true, found;
    byte branches, leaves, rung, taken, b, l, s;

end: do
    :: polling -> collect(false, false)
    :: polling -> /* hand_over() */
        asleep = true;
#ifndef MUTANT_NO_LOOK_BEFORE_SLEEP
        collect(false, true);
#endif
        if
        :: found -> d_step { asleep = false; found = false }
        :: !found -> polling = false
        :: !found -> asleep = false /* take_back(), after something else ended the sleep */
        fi
    :: woken -> woken = false; polling = true; asleep = false; collect(false, false)
    :: receives && !wants_receives && seen[1] < RINGS -> /* a message needs a receive */
        wants_receives = true;
#ifndef MUTANT_NO_LOOK_AFTER_ASKING
        collect(true, false)
#endif
    od
}

init {
    byte first, second;

    atomic {
        if :: first = 0 :: first = EXPRESS fi;
        if :: second = 1 :: second = 2 :: second = 4 fi; /* in the same leaf, branch or root as 0 */
        if :: receives = true :: receives = false fi;
        run thread(first, 1, true);
        run thread(second, RINGS, !receives);
        run adapter()
    }
    timeout; /* everybody has finished, or sleeps */
    assert(seen[0] == 1 && seen[1] == RINGS)
}
