adapter_sources += files('fabric.c', 'introductions.c', 'member.c', 'own_engine.c', 'steering.c', 'stopped.c', 'troubles.c', 'uplink.c')
