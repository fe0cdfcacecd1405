driver_sources += files('daemon.c', 'supervisor.c')
