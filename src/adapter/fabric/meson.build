adapter_sources += files('fabric.c', 'introductions.c', 'member.c', 'own_engine.c', 'stopped.c', 'uplink.c')
