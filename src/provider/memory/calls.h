/* The system calls that can take pages away. It is as careful as leases.h. */
#pragma once

/* Makes a system call for the program, and keeps the leases true to what it does. */
long calls_make(long number, const long arguments[6]);
