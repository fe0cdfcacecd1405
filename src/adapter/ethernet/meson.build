adapter_sources += files('classify.c', 'commands.c', 'frames.c', 'offload.c', 'tap.c')
