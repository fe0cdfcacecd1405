driver_sources += files('task.c')
