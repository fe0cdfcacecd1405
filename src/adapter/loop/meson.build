adapter_sources += files('loop.c')
