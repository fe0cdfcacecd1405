/* Ridding a daemon that runs will share of the settings of the run that starts it. */
#pragma once

/* For a child that is about to execute the daemon. Leaves descriptors alone. */
void inheritance_drop(void);
