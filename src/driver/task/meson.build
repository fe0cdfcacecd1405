task_sources = files('task.c')
driver_sources += task_sources
