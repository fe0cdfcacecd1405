adapter_sources += files('batch.c', 'region.c', 'space.c')
