adapter_sources += files('linger.c', 'loop.c', 'timers.c')
