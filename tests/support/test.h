/* Declares Check tests that register themselves with the shared main, which reports in TAP. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <check.h>

#include "support/random.h"

/* A test that takes longer has hung. CK_TIMEOUT_MULTIPLIER scales every limit. */
#define TEST_DEFAULT_SECONDS 60

struct test_entry {
    TTest test;
    int rounds;
    int seconds;
    struct test_entry *next;
};

struct test_fixture {
    const char *file;
    void (*setup)(void);
    void (*teardown)(void);
    struct test_fixture *next;
};

/* Called before main by the macros below. */
void test_register(struct test_entry *entry);
void test_register_fixture(struct test_fixture *fixture);

/* Ends the running test as skipped, or as failed when CI=true. */
_Noreturn void test_skip(const char *reason);

/* A test that runs `rounds` times, each in its own process, with the round's number in `_i`. */
#define TEST_WITH(name, rounds, seconds)                                                           \
    static void name(int _i);                                                                      \
    __attribute__((constructor)) static void name##_register(void)                                 \
    {                                                                                              \
        static struct test_entry entry = {                                                         \
            {#name, name, __FILE__, __LINE__}, (int)(rounds), (seconds), NULL};                    \
        test_register(&entry);                                                                     \
    }                                                                                              \
    static void name(int _i __attribute__((unused)))

#define TEST(name) TEST_WITH(name, 1, TEST_DEFAULT_SECONDS)

/* A test that runs once for each element of the array `table`, whose index is `_i`. */
#define TEST_EACH(name, table)                                                                     \
    TEST_WITH(name, sizeof(table) / sizeof((table)[0]), TEST_DEFAULT_SECONDS)

/* Runs `setup` before and `teardown` after each test of this file. Either may be NULL. */
#define TEST_FIXTURE(setup, teardown)                                                              \
    __attribute__((constructor)) static void register_fixture(void)                                \
    {                                                                                              \
        static struct test_fixture entry = {__FILE__, (setup), (teardown), NULL};                  \
        test_register_fixture(&entry);                                                             \
    }                                                                                              \
    struct test_fixture

#endif
