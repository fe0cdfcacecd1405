unit_tests += {'driver-explain': {'sources': files('sentences.c'), 'dependencies': [driver]}}
