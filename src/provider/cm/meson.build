provider_sources += files('channel.c', 'commands.c', 'events.c', 'hook.c', 'imports.c', 'responses.c')
