/* Finding one part from another. */
#include "base/layout.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/test.h"

TEST(the_provider_is_found_from_the_tool_in_a_build_folder)
{
    char folder[PATH_MAX], found[PATH_MAX];

    if (!getenv("RNIC_BUILD"))
        test_skip("RNIC_BUILD is not set");
    snprintf(folder, sizeof(folder), "%s/src/cli", getenv("RNIC_BUILD"));
    ck_assert_int_eq(layout_find_from(LAYOUT_CLI, folder, LAYOUT_PROVIDER, found), 0);
    ck_assert_str_eq(found + strlen(found) - strlen("/src/provider"), "/src/provider");
}

TEST(a_folder_of_no_layout_leads_nowhere)
{
    char found[PATH_MAX];

    ck_assert_int_eq(layout_find_from(LAYOUT_CLI, "/proc", LAYOUT_DAEMON, found), -ENOENT);
}
