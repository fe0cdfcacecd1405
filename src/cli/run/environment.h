/* The variables that put a program on a daemon's devices. They are set in our own environment. */
#pragma once

/*
 * Makes programs load the provider, and join the run that rnicctl's connection holds, which this
 * starts if there is none. Returns an exit status.
 */
int environment_join_run(const char *socket_path);

// clang-format off
#define FORCE_RDMA_ARGUMENT                                                                        \
    {"--force-rdma", "force_rdma", VALUE_FLAG,                                                     \
     .help = "have MPI, UCX and libfabric use the device even on one host; your own settings stay"}
// clang-format on

/* Has MPI, UCX and libfabric use the device even on one host. Returns an exit status. */
int environment_force_rdma(void);

/* Sets a variable, or with NULL removes it. Returns an exit status. */
int environment_set(const char *name, const char *value);

/* Returns the names of all that the calls above have set or removed. It ends with NULL. */
const char *const *environment_changes(void);
