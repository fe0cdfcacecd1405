adapter_sources += files('command.c')
