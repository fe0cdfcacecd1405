unit_tests += {
  'driver-gdma': {
    'sources': scripted_sources + files('channel.c', 'region.c', 'vectors.c'),
    'dependencies': [driver],
    'include_directories': scripted_include,
    'link_args': scripted_link_args,
  },
}
