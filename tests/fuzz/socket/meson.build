wrapped = ['bus_control', 'client_is_admin', 'device_add', 'device_delete', 'device_reset', 'layout_find', 'log_set_level']

fuzz_targets += {
  'config': {'sources': files('config.c'), 'dependencies': [driver]},
  # It starts the adapter of the ordinary build: $RNIC_BUILD, or else build/.
  'methods': {
    'sources': files('methods.c'),
    'dependencies': [driver],
    'link_args': ['-Wl,--wrap=' + ',--wrap='.join(wrapped)],
  },
}
