adapter_sources += files('commands.c', 'frames.c', 'offload.c', 'tap.c')
