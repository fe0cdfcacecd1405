/* Gives two engines a pair of rings, once, when either asks. */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "fabric/fabric.h"

#define RETRY_NS (5 * NS_PER_MS)

enum {
    /* Each link is a mapping in the peer's process. Traffic past this goes through the adapter. */
    STRANGER_LINKS_MAX = 1024,
};

struct stranger {
    uint32_t user;
    uint32_t links;
};

/* The first side asked. The second has no member if it is the uplink. */
struct introduction {
    struct {
        struct member *member;
        uint32_t engine;
    } sides[2];
    struct stranger *counted; /* at the second side, or NULL */
    struct list waiting;
};

static uint64_t key_of(uint32_t engine, uint32_t peer)
{
    return (uint64_t)engine << 32 | peer;
}

bool introductions_made(const struct member *member, uint32_t engine, uint32_t peer)
{
    return map_get(&member->introductions, key_of(engine, peer));
}

static void forget(struct introduction *introduction, const struct member *spared)
{
    struct member *asked = introduction->sides[1].member;

    for (int i = 0; i < 2; i++) {
        struct member *member = introduction->sides[i].member;

        if (member && member != spared)
            map_remove(&member->introductions,
                       key_of(introduction->sides[i].engine, introduction->sides[!i].engine));
    }
    if (introduction->counted && !--introduction->counted->links)
        free(map_remove(&asked->strangers, introduction->counted->user));
    list_remove(&introduction->waiting);
    free(introduction);
}

/* Whether the asker's user may have one more link to another user's context. */
static bool admit(struct introduction *introduction)
{
    const struct user *user = introduction->sides[0].member->user;
    struct member *asked = introduction->sides[1].member;

    if (!user || user == asked->user || introduction->counted)
        return true;
    struct stranger *stranger = map_get(&asked->strangers, user->id);

    if (!stranger) {
        stranger = calloc(1, sizeof(*stranger));
        if (!stranger || map_add(&asked->strangers, user->id, stranger) < 0) {
            free(stranger);
            return false;
        }
        stranger->user = user->id;
    }
    if (stranger->links == STRANGER_LINKS_MAX)
        return false;
    stranger->links++;
    introduction->counted = stranger;
    return true;
}

/* Returns false if it has to be tried again, as when one side is stopped and reads nothing. */
static bool introduce(struct introduction *introduction)
{
    struct member *asker = introduction->sides[0].member, *asked = introduction->sides[1].member;
    uint32_t engine = introduction->sides[0].engine, peer = introduction->sides[1].engine;

    if (!asked)
        return uplink_get(asker, engine);
    if (!member_has_room(asker) || !member_has_room(asked))
        return false;
    int fd = admit(introduction) ? ring_make_file(RING_BYTES) : -1;
    bool same_user = asker->user && asker->user == asked->user;
    bool given =
        (peer == engine || member_give_link(asked, peer, engine, same_user, MAX(fd, -1))) &&
        member_give_link(asker, engine, peer, same_user, MAX(fd, -1));

    if (fd >= 0)
        close(fd);
    return given;
}

static void introduce_waiting(struct agenda_timer *timer)
{
    struct fabric *fabric = container_of(timer, struct fabric, introduce);

    list_for_each_safe (introduction, &fabric->waiting, struct introduction, waiting) {
        if (introduce(introduction))
            list_remove(&introduction->waiting);
    }
    if (!list_is_empty(&fabric->waiting))
        agenda_set_timer(&fabric->loop->agenda, timer, clock_now_ns() + RETRY_NS);
}

void introductions_init(struct fabric *fabric)
{
    list_init(&fabric->waiting);
    fabric->introduce.expired = introduce_waiting;
}

void introductions_ask(struct member *member, uint32_t engine, uint32_t peer)
{
    struct fabric *fabric = member->fabric;
    struct member *asked = fabric_find_member(fabric, peer);

    /* The asker finds in the directory that a peer has gone. */
    if (!asked && peer != ENGINE_UPLINK) {
        member_wake(member);
        return;
    }
    if (introductions_made(member, engine, peer))
        return;
    struct introduction *introduction = malloc(sizeof(*introduction));

    if (introduction) {
        *introduction = (struct introduction){.sides = {{member, engine}, {asked, peer}}};
        list_append(&fabric->waiting, &introduction->waiting);
    }
    if (!introduction || map_add(&member->introductions, key_of(engine, peer), introduction) < 0 ||
        (asked && peer != engine &&
         map_add(&asked->introductions, key_of(peer, engine), introduction) < 0)) {
        if (introduction)
            forget(introduction, NULL);
        if (asked && member->user)
            member_give_link(member, engine, peer, false, -1);
    } else if (member->user && introduce(introduction)) {
        list_remove(&introduction->waiting);
    } else {
        /* The adapter's own engine is running, and gets its link afterwards. */
        agenda_set_timer(&fabric->loop->agenda, &fabric->introduce,
                         member->user ? clock_now_ns() + RETRY_NS : 0);
    }
}

void introductions_forget(struct member *member)
{
    struct list own;
    size_t cursor = 0;

    /* One between two of its own engines is in the table twice, so they are listed first. */
    list_init(&own);
    for (struct introduction *introduction;
         (introduction = map_next(&member->introductions, &cursor));) {
        list_remove(&introduction->waiting);
        list_append(&own, &introduction->waiting);
    }
    list_for_each_safe (introduction, &own, struct introduction, waiting) {
        struct member *peer = introduction->sides[introduction->sides[0].member == member].member;

        if (peer && peer != member)
            member_wake(peer);
        forget(introduction, member);
    }
    map_clear(&member->introductions);
    map_clear(&member->strangers);
}
