# The command `rnicctl check`.
cli_sources += files('command.c', 'junit.c', 'print.c', 'suppressions.c', 'trial.c')
