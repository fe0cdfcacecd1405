/* Runs the registered tests whose name or file contains an argument, or all, and prints TAP. */
#include "support/test.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Check knows no skips, so one travels as a failure whose message starts with this. */
#define SKIP_MARK "cannot run: "

static struct test_entry *tests;
static struct test_entry **tests_end = &tests;
static struct test_fixture *fixtures;

void test_register(struct test_entry *entry)
{
    *tests_end = entry;
    tests_end = &entry->next;
}

void test_register_fixture(struct test_fixture *fixture)
{
    fixture->next = fixtures;
    fixtures = fixture;
}

void test_skip(const char *reason)
{
    ck_abort_msg(SKIP_MARK "%s", reason);
    abort();
}

static bool is_selected(const TTest *test, int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strstr(test->name, argv[i]) || strstr(test->file, argv[i]))
            return true;
    }
    return argc == 1;
}

static bool is_skip(const char *message)
{
    const char *ci = getenv("CI");

    return !strncmp(message, SKIP_MARK, strlen(SKIP_MARK)) && !(ci && !strcmp(ci, "true"));
}

static SRunner *make_runner(const struct test_entry *entry, int round)
{
    Suite *suite = suite_create(entry->test.file);
    TCase *tcase = tcase_create(entry->test.name);

    for (const struct test_fixture *fixture = fixtures; fixture; fixture = fixture->next) {
        if (!strcmp(fixture->file, entry->test.file))
            tcase_add_checked_fixture(tcase, fixture->setup, fixture->teardown);
    }
    tcase_set_timeout(tcase, entry->seconds);
    tcase_add_loop_test(tcase, &entry->test, round, round + 1);
    suite_add_tcase(suite, tcase);
    return srunner_create(suite);
}

static bool report(FILE *tap, int number, const char *name, TestResult *result)
{
    const char *message = tr_msg(result);

    if (tr_rtype(result) == CK_PASS) {
        fprintf(tap, "ok %d - %s\n", number, name);
        return true;
    }
    if (is_skip(message)) {
        fprintf(tap, "ok %d - %s # SKIP %s\n", number, name, message + strlen(SKIP_MARK));
        return true;
    }
    fprintf(tap, "not ok %d - %s\n# %s:%d: %s (RNIC_TEST_SEED=%" PRIu64 ")\n", number, name,
            tr_lfile(result) ? tr_lfile(result) : "?", tr_lno(result), message, test_seed());
    return false;
}

static bool run_round(FILE *tap, int number, const struct test_entry *entry, int round)
{
    SRunner *runner = make_runner(entry, round);
    char name[256];

    if (entry->rounds > 1)
        snprintf(name, sizeof(name), "%s[%d]", entry->test.name, round);
    else
        snprintf(name, sizeof(name), "%s", entry->test.name);
    srunner_run(runner, entry->test.file, entry->test.name, CK_SILENT);

    TestResult **results = srunner_results(runner);
    bool passed = report(tap, number, name, results[0]);

    fflush(tap);
    free(results);
    srunner_free(runner);
    return passed;
}

int main(int argc, char **argv)
{
    /* What the tests print goes to standard error, so that it cannot be read as TAP. */
    FILE *tap = fdopen(dup(STDOUT_FILENO), "w");
    bool passed = true;
    int count = 0;

    if (!tap || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
        perror("standard output");
        return EXIT_FAILURE;
    }
    for (const struct test_entry *entry = tests; entry; entry = entry->next) {
        if (!is_selected(&entry->test, argc, argv))
            continue;
        for (int round = 0; round < entry->rounds; round++)
            passed &= run_round(tap, ++count, entry, round);
    }
    if (count)
        fprintf(tap, "1..%d\n", count);
    else
        fprintf(tap, "Bail out! No test matches.\n");
    fclose(tap);
    return passed && count ? EXIT_SUCCESS : EXIT_FAILURE;
}
