adapter_sources += files('command.c', 'trace.c')
