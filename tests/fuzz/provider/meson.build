fuzz_targets += {'completions': {'sources': files('completions.c'), 'dependencies': [provider_rig]}}
