unit_tests += {'adapter-wire': {'sources': files('frames.c', 'packets.c'), 'dependencies': [adapter]}}
