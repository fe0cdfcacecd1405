unit_tests += {'adapter-rdma': {'sources': files('commands.c'), 'dependencies': [adapter_rig]}}
