/* Removes a tree of files. */
#include "base/tree.h"

#include <ftw.h>
#include <stdio.h>

#include "base/macros.h"

enum {
    OPEN_FOLDERS = 8
};

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                        struct FTW *place UNUSED)
{
    remove(path);
    return 0;
}

void tree_remove(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
