cli_sources += files('binding.c', 'commands.c', 'inventory.c')
cli_dependencies += formats
