driver_sources += files('injection.c', 'run.c')
