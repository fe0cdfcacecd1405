adapter_sources += files('region.c', 'space.c')
