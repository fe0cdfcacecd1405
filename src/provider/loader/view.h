/* Where our devices' files are, for a program that looks where the kernel's would be. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/*
 * Returns the path to use in place of `path`, which may be relative to the folder `at`: itself, a
 * constant, or `room`. For a caller that `reads` it, what it holds is first brought up to date.
 */
const char *view_redirect(int at, const char *path, bool reads, char room[PATH_MAX]);

/* Returns whether `path` is in one of the classes of sysfs that the view stands in for. */
bool view_covers(const char *path);

/* Returns whether a daemon keeps a view for this thread. */
bool view_exists(void);
