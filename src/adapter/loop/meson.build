adapter_sources += files('linger.c', 'loop.c', 'placement.c', 'timers.c')
