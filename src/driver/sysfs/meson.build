driver_sources += files('sysfs.c')
