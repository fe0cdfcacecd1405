/*
 * No doorbell is lost while the adapter goes to sleep and wakes.
 *
 * Models ext_doorbell_ring() and ext_doorbell_collect() in include/extension/doorbell_slots.h, and
 * their use in src/adapter/pci/doorbell.c. Every access there is sequentially consistent, as each
 * statement is here. The tree has the same three levels, with two bits to a word.
 */
#define RINGS 2 /* by thread 1; thread 0 rings once */

byte value[8], leaf[4], branch[2], root;
bool asleep, wants_receives;
bool woken; /* the eventfd's edge */

byte seen[2]; /* the last value that the adapter took, from each thread */
byte other;   /* thread 1's slot; thread 0 has slot 0 */
bool receives; /* thread 1 posts receives, which are not urgent */

#define BIT(n) (1 << ((n) % 2))

inline mark(word, index) {
    if
    :: !(word & BIT(index)) -> word = word | BIT(index)
    :: else
    fi
}

proctype thread(byte slot; bool urgent) {
    byte position;
    bool was_asleep;

    do
    :: position < (slot -> RINGS : 1) ->
        position++;
        value[slot] = position;
#ifdef MUTANT_ROOT_FIRST
        mark(root, slot / 4);
        mark(branch[slot / 4], slot / 2);
        mark(leaf[slot / 2], slot);
#else
        mark(leaf[slot / 2], slot);
        mark(branch[slot / 4], slot / 2);
        mark(root, slot / 4);
#endif
        if
        :: urgent || wants_receives ->
            if
            :: asleep ->
                d_step { was_asleep = asleep; asleep = false }
                if
                :: was_asleep -> woken = true; was_asleep = false
                :: else
                fi
            :: else
            fi
        :: else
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
inline collect(noted) {
    take(root, branches);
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
                :: d_step { taken -> assert(taken > seen[s != 0]); seen[s != 0] = taken; taken = 0; found = noted }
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
    :: polling -> collect(false)
    :: polling -> /* stop_polling() */
        asleep = true;
#ifndef MUTANT_NO_LOOK_BEFORE_SLEEP
        collect(true);
#endif
        if
        :: found -> d_step { asleep = false; found = false }
        :: else -> polling = false
        fi
    :: woken -> woken = false; polling = true; collect(false)
    :: receives && !wants_receives && seen[1] < RINGS -> /* a message needs a receive */
        wants_receives = true;
#ifndef MUTANT_NO_LOOK_AFTER_ASKING
        collect(false)
#endif
    od
}

init {
    atomic {
        if :: other = 1 :: other = 2 :: other = 4 fi; /* the same leaf, branch or root */
        if :: receives = true :: receives = false fi;
        run thread(0, true);
        run thread(other, !receives);
        run adapter()
    }
    timeout; /* everybody has finished, or sleeps */
    assert(seen[0] == 1 && seen[1] == RINGS)
}
