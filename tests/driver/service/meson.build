unit_tests += {'driver-plain-json': {'sources': files('plain_json.c'), 'dependencies': [base]}}
