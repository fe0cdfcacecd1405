foreach name, sources : {
  'ring-frames': files('ring_frames.c'),
  'member': files('member.c', '../adapter/scene.c'),
}
  fuzz_targets += {
    name: fuzz_targets['work-queues'] + {
      'sources': sources + files('forge.c', '../adapter/confine.c', '../adapter/traffic.c'),
    },
  }
endforeach
