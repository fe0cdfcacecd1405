adapter_sources += files('config.c', 'doorbell.c', 'interrupts.c')
