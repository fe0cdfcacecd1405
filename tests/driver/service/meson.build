unit_tests += {'driver-service': {'sources': files('linger.c', 'plain_json.c'), 'dependencies': [base]}}
