adapter_sources += files('doorbell.c', 'eq.c', 'interrupts.c', 'queue.c', 'wq.c')
