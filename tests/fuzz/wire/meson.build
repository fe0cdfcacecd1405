fuzz_targets += {
  'roce-packets': fuzz_targets['work-queues'] + {
    'sources': files('packets.c', '../adapter/confine.c', '../adapter/scene.c', '../adapter/traffic.c'),
  },
}
