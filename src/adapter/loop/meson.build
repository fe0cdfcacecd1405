adapter_sources += files('linger.c', 'loop.c', 'pinning.c', 'timers.c')
