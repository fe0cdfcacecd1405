adapter_rig_sources = files('support/client.c', 'support/context.c', 'support/driver.c', 'support/port.c')
adapter_rig = declare_dependency(
  link_with: static_library('adapter-rig', adapter_rig_sources, dependencies: [adapter, test_random]),
  dependencies: adapter,
)

foreach name, sources : {
  'ethernet': files('ethernet/classify.c', 'ethernet/commands.c', 'ethernet/frames.c'),
  'firmware': files(
    'firmware/channel.c',
    'firmware/device_commands.c',
    'firmware/faults.c',
    'firmware/queue_commands.c',
    'firmware/region_commands.c',
  ),
  'loop': files('loop/loop.c'),
  'memory': files('memory/region.c'),
  'pci': files('pci/contexts.c', 'pci/mappings.c', 'pci/registers.c', 'pci/session.c'),
  'queue': files('queue/rings.c'),
}
  unit_tests += {'adapter-' + name: {'sources': sources, 'dependencies': [adapter_rig]}}
endforeach

bats_tests += {'adapter-program': {'file': files('program.bats')}}

foreach folder : ['rdma', 'wire']
  subdir(folder)
endforeach
