unit_tests += {
  'driver-task': {
    'sources': scripted_sources + files('task.c'),
    'dependencies': [driver],
    'include_directories': scripted_include,
    'link_args': scripted_link_args,
  },
}
