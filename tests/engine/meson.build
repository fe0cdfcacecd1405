unit_tests += {'engine-link': {'sources': files('link/ring.c'), 'dependencies': [engine]}}
unit_tests += {'engine-wire': {'sources': files('wire/packets.c'), 'dependencies': [engine]}}

subdir('transport')
