driver_sources += files('refusal.c')
