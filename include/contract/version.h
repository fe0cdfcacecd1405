/* The version of the methods that the provider calls on rnicd, and of the memory they share. */
#ifndef CONTRACT_VERSION_H
#define CONTRACT_VERSION_H

/* Raised when either side would misread the other. Added fields and methods do not raise it. */
#define CONTRACT_VERSION 2

#endif
