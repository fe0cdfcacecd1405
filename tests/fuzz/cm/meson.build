fuzz_targets += {
  'cm-messages': {'sources': files('messages.c'), 'dependencies': [driver]},
  'cm-commands': {
    'sources': files('commands.c'),
    'dependencies': [provider],
    'link_args': ['-Wl,--wrap=connection_open,--wrap=connection_call'],
  },
}
