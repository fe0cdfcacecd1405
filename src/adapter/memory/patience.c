/* Keeps the time at which each recent debtor's waits will have been forgotten. */
#include "memory/patience.h"

#include "base/macros.h"

static struct account {
    uid_t user;
    uint64_t clear_at_ns;
} accounts[64];

/* The user's, or else the one that is nearest to being clear. */
static struct account *account_for(uid_t user)
{
    struct account *best = accounts;

    for (struct account *account = accounts; account < accounts + ARRAY_SIZE(accounts); account++) {
        if (account->user == user)
            return account;
        if (account->clear_at_ns < best->clear_at_ns)
            best = account;
    }
    *best = (struct account){.user = user};
    return best;
}

static uint64_t debt(const struct account *account, uint64_t now_ns)
{
    return (MAX(account->clear_at_ns, now_ns) - now_ns) / PATIENCE_REFILL_DIVISOR;
}

uint64_t patience_left(uid_t user, uint64_t now_ns)
{
    return MAX(PATIENCE_MOST_NS - debt(account_for(user), now_ns), PATIENCE_LEAST_NS);
}

void patience_spend(uid_t user, uint64_t waited_ns, uint64_t now_ns)
{
    struct account *account = account_for(user);
    uint64_t owed = MIN(debt(account, now_ns) + waited_ns, PATIENCE_MOST_NS);

    account->clear_at_ns = now_ns + owed * PATIENCE_REFILL_DIVISOR;
}
