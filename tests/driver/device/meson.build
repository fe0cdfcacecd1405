unit_tests += {
  'driver-device': {
    'sources': scripted_sources + files('life.c', 'raw.c'),
    'dependencies': [driver],
    'include_directories': scripted_include,
    'link_args': scripted_link_args,
  },
}

bats_tests += {
  'driver-faults': {'file': files('faults.bats')},
  'driver-profiles': {'file': files('profiles.bats')},
}
