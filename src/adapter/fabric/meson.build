adapter_sources += files('fabric.c', 'groups.c', 'introductions.c', 'member.c', 'own_engine.c', 'steering.c', 'stopped.c', 'troubles.c', 'uplink.c', 'xrc.c')
