unit_tests += {'mana-formats': {'sources': files('offsets.c', 'vectors.c'), 'dependencies': [formats]}}
