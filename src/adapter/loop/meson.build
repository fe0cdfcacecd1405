adapter_sources += files('loop.c', 'timers.c')
