provider_sources += files('../../base/vfio/space.c')
