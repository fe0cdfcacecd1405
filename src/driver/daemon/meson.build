driver_sources += files('daemon.c', 'guests.c', 'supervisor.c')
