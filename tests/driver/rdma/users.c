/* What one user of a system daemon cannot take from the others. */
#include "explain/journal.h"
#include "rdma/faults.h"
#include "rdma/rdma.h"
#include "scripted/daemon.h"
#include "support/test.h"

#include <string.h>
#include <unistd.h>

#define GREEDY 1000
#define MODEST 1001

static void start(void)
{
    daemon_is_shared = true;
    daemon_open();
    ck_assert_int_eq(daemon_add_device(0), 0);
}

TEST_FIXTURE(start, daemon_close);

static struct context *open_as(uid_t uid)
{
    struct context *context = context_new(&(struct client_identity){.uid = uid});
    struct refusal why;

    ck_assert_int_eq(close(context_open(context, daemon_device(), &why)), 0);
    return context;
}

static void leave(struct context *context)
{
    context_close(context);
    context_put(context);
}

static void share_domains(UNUSED void *unused)
{
    struct context *first = open_as(GREEDY), *second = open_as(GREEDY), *other = open_as(MODEST);
    struct refusal why;
    struct pd *pd;

    while (!pd_create(first, &pd, &why))
        continue;
    ck_assert_str_eq(why.text,
                     "user 1000 holds 7 objects of kind pd, and rnic0 keeps the last 1 of "
                     "its max_pd of 8 for users who hold few");
    ck_assert_int_eq(pd_create(second, &pd, &why), -ENOMEM);
    ck_assert_int_eq(pd_create(other, &pd, &why), 0);
    leave(first);
    leave(second);
    leave(other);
}

TEST(a_user_cannot_take_the_last_of_a_kind_of_object)
{
    daemon_run(share_domains, NULL);
}

static bool explain(struct context *context)
{
    return context_explain(context, daemon_device(), "refusal", 0, NULL, "no");
}

static void flood(UNUSED void *unused)
{
    struct context *greedy = open_as(GREEDY), *other = open_as(MODEST);
    size_t kept = 0;

    ck_assert(explain(other));
    while (explain(greedy))
        kept++;
    ck_assert_uint_ge(kept, 1000);
    ck_assert(explain(other));
    json_t *records = explain_read();

    ck_assert_uint_eq(json_array_size(records), kept + 2);
    json_decref(records);
    leave(greedy);
    leave(other);
}

TEST(a_flood_of_explanations_is_cut_short_and_those_of_other_users_are_kept)
{
    daemon_run(flood, NULL);
}

TEST(the_journal_keeps_its_newest_records_in_order_and_drops_the_oldest)
{
    const size_t count = 3 * EXPLAIN_FILE_BYTES / 1000;
    char message[1001] = "";
    json_t *record;
    size_t i;

    memset(message, 'x', sizeof(message) - 1);
    for (uint32_t qp = 1; qp <= count; qp++)
        explain_record(&(struct explanation){"modify", "rnic0", &(struct client_identity){0}, qp,
                                             NULL, message});
    json_t *records = explain_read();
    size_t kept = json_array_size(records);

    ck_assert(kept > count / 4 && kept < count * 2 / 3);
    json_array_foreach (records, i, record)
        ck_assert_int_eq(json_integer_value(json_object_get(record, "qp")), count - kept + i + 1);
    json_decref(records);
}
