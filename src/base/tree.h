/* Folders that a process makes for itself. */
#pragma once

/* Removes a file, or a folder with all that is in it. Links are removed, and never followed. */
void tree_remove(const char *path);
