driver_sources += files('injection.c', 'layers.c', 'run.c')
