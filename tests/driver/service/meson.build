unit_tests += {'driver-service': {'sources': files('linger.c'), 'dependencies': [base]}}
