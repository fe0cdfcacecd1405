unit_tests += {'engine-link': {'sources': files('link/ring.c'), 'dependencies': [engine]}}

subdir('transport')
