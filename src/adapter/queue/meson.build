adapter_sources += files('cq.c', 'eq.c', 'queue.c', 'wq.c')
