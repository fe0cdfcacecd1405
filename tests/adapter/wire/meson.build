unit_tests += {'adapter-wire': {'sources': files('frames.c'), 'dependencies': [adapter]}}
