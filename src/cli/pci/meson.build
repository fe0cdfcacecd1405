cli_sources += files('binding.c', 'claims.c', 'commands.c', 'inventory.c')
cli_dependencies += formats
