/* Holds ACKs while that pays, and tries ever more rarely while it does not. */
#include "base/clock.h"
#include "transport/turn.h"

#define LONGEST_HOLD NS_PER_MS

enum {
    LEAST_STREAK = 3,
    PAYING_STREAK = 16, /* held ACKs that are worth one that waited in vain */
    MOST_DISTRUST = 1024,
};

static uint32_t streak_needed(const struct roce_dialogue *dialogue)
{
    return LEAST_STREAK + dialogue->distrust;
}

void roce_dialogue_hear(struct roce_qp *qp)
{
    struct roce_dialogue *dialogue = &qp->dialogue;

    /* The ACK of our own last message may be just behind. More under way is a stream both ways. */
    if (!qp->requester.running || qp->requester.unsent - qp->requester.unacked > 1) {
        dialogue->streak = 0;
        return;
    }
    /* Sooner than a peer like us would probe. */
    dialogue->answer_by = qp->port->now + MIN(roce_path_patience(qp->path) / 2, LONGEST_HOLD);
    dialogue->holding = dialogue->streak >= streak_needed(dialogue);
    if (dialogue->holding)
        roce_wake_by(qp, dialogue->answer_by);
}

bool roce_dialogue_answer(struct roce_qp *qp)
{
    struct roce_dialogue *dialogue = &qp->dialogue;
    bool held = dialogue->holding;

    if (!dialogue->answer_by)
        return false;
    if (qp->port->now > dialogue->answer_by)
        roce_dialogue_interrupt(qp);
    else if (dialogue->streak < MOST_DISTRUST + 2 * PAYING_STREAK)
        dialogue->streak++;
    dialogue->answer_by = 0;
    dialogue->holding = false;
    return held;
}

void roce_dialogue_interrupt(struct roce_qp *qp)
{
    struct roce_dialogue *dialogue = &qp->dialogue;
    uint32_t distrust = dialogue->distrust;

    if (!dialogue->answer_by)
        return;
    if (dialogue->holding) {
        bool paid = dialogue->streak >= streak_needed(dialogue) + PAYING_STREAK;

        distrust = paid ? 0 : MIN(2 * distrust + 1, MOST_DISTRUST);
        roce_qp_schedule(qp);
    }
    *dialogue = (struct roce_dialogue){.distrust = distrust};
}

void roce_dialogue_expire(struct roce_qp *qp)
{
    if (!qp->dialogue.holding)
        return;
    if (qp->dialogue.answer_by <= qp->port->now)
        roce_dialogue_interrupt(qp);
    else
        roce_wake_by(qp, qp->dialogue.answer_by);
}
