/* Draws the steps of a random verbs program. */
#include "step.h"

bool step_is_atomic(const struct step *step)
{
    return step->action == FETCH_ADD || step->action == COMPARE_SWAP;
}

bool step_is_send(const struct step *step)
{
    return step->action == SEND || step->action == SEND_IMM || step->action == SEND_INV;
}

bool step_names_remote_memory(const struct step *step)
{
    return !step_is_send(step) && step->action < REGISTER;
}

bool step_needs_builder(const struct step *step)
{
    return step->action == ATOMIC_WRITE || step->action == FLUSH;
}

static bool transport_has(const struct step *step)
{
    const enum action last[] = {
        [IBV_QPT_RC] = SEND_INV, [IBV_QPT_UC] = WRITE_IMM, [IBV_QPT_UD] = SEND_IMM};

    return step->action <= last[step->type];
}

static bool can_make(const struct step *step)
{
    if (step_needs_builder(step))
        return step->type == IBV_QPT_RC &&
               (step->mistake == NONE ||
                (step->mistake >= REMOTE_KEY && step->mistake <= REMOTE_RIGHTS));
    if (step->action >= REGISTER)
        return step->mistake == NONE;
    if (!transport_has(step))
        return step->mistake == WRONG_TRANSPORT && step->action != SEND_INV;
    switch (step->mistake) {
    case REMOTE_KEY:
    case REMOTE_DOMAIN:
    case REMOTE_RANGE:
    case REMOTE_RIGHTS:
        return step_names_remote_memory(step);
    case MISALIGNED:
        return step_is_atomic(step);
    case NO_RECEIVE:
        return step->type == IBV_QPT_RC && (step_is_send(step) || step->action == WRITE_IMM);
    case SHORT_RECEIVE:
    case RECEIVE_KEY:
        return step_is_send(step);
    case WRONG_QKEY:
        return step->type == IBV_QPT_UD;
    default:
        return step->mistake != WRONG_TRANSPORT;
    }
}

static void draw_transition(struct rng *random, struct step *step)
{
    const enum ibv_qp_state states[] = {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS,
                                        IBV_QPS_ERR};
    const int attributes[] = {
        IBV_QP_ACCESS_FLAGS,  IBV_QP_PKEY_INDEX, IBV_QP_PORT,
        IBV_QP_QKEY,          IBV_QP_AV,         IBV_QP_PATH_MTU,
        IBV_QP_TIMEOUT,       IBV_QP_RETRY_CNT,  IBV_QP_RNR_RETRY,
        IBV_QP_RQ_PSN,        IBV_QP_SQ_PSN,     IBV_QP_MAX_QP_RD_ATOMIC,
        IBV_QP_MIN_RNR_TIMER, IBV_QP_DEST_QPN,   IBV_QP_MAX_DEST_RD_ATOMIC,
    };

    step->from = states[rng_below(random, 5)];
    step->to = rng_chance(random, 50) ? (step->from + 1) % 7 : rng_below(random, 7);
    step->mask = step->from == step->to ? IBV_QP_STATE : required_mask(step->type, step->to);
    if (rng_chance(random, 50))
        step->mask ^= attributes[rng_below(random, sizeof(attributes) / sizeof(attributes[0]))];
}

static void draw_transfer(struct rng *random, struct step *step)
{
    uint32_t longest = step->type == IBV_QPT_UD ? 1024 : 5000;

    step->length =
        rng_chance(random, 50) ? rng_below(random, longest + 1) : rng_size(random, longest);
    if (step->mistake != NONE && step->length < 2)
        step->length = 2;
    step->local_offset = rng_below(random, ARENA - longest);
    step->remote_offset = rng_below(random, ARENA - longest - 64);
    step->operand = rng_next(random);
    step->flags = rng_next(random) & (IBV_SEND_FENCE | IBV_SEND_SOLICITED | IBV_SEND_SIGNALED);
    if (step->type != IBV_QPT_RC)
        step->flags &= ~IBV_SEND_FENCE;
    if (step->action <= WRITE_IMM && step->length <= 64 && step->mistake == NONE)
        step->flags |= IBV_SEND_INLINE;
    if (step_is_atomic(step)) {
        step->length = 8;
        step->remote_offset &= ~7U;
    } else if (step->length > 1 && rng_chance(random, 50)) {
        step->split = rng_between(random, 1, step->length - 1);
    }
    step->through_window = step->type == IBV_QPT_RC && step_names_remote_memory(step) &&
                           step->length && step->mistake != REMOTE_DOMAIN && rng_chance(random, 25);
}

static void draw_extra(struct rng *random, struct step *step)
{
    step->operand = rng_next(random);
    step->remote_offset = 8 * rng_below(random, ARENA / 16);
    step->length = step->action == ATOMIC_WRITE ? 8 : rng_between(random, 2, 40);
    step->split = rng_below(random, 8);
    /* Devices round a queue's size up in their own ways, so none is near what the queue holds. */
    if (step->action == RESIZE)
        step->length = (uint32_t[]){0, 7, 40, INT32_MAX}[step->length % 4];
}

struct step step_draw(struct rng *random, enum ibv_qp_type type)
{
    struct step step = {.type = type};
    bool mistaken = rng_chance(random, 30);

    do {
        step.action = rng_below(random, ACTION_COUNT);
        step.mistake = mistaken ? rng_between(random, 1, MISTAKE_COUNT - 1) : NONE;
    } while (!can_make(&step));
    if (step.action == REGISTER)
        step.flags = rng_below(random, 2 * IBV_ACCESS_MW_BIND);
    else if (step.action == MODIFY)
        draw_transition(random, &step);
    else if (step.action > MODIFY)
        draw_extra(random, &step);
    else
        draw_transfer(random, &step);
    return step;
}
