adapter_sources += files('cq.c', 'doorbell.c', 'eq.c', 'interrupts.c', 'queue.c', 'wq.c')
