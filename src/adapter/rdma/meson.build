adapter_sources += files(
  'adapter_commands.c',
  'cq_commands.c',
  'device.c',
  'group_commands.c',
  'memory_commands.c',
  'notices.c',
  'qp_commands.c',
  'qp_state_commands.c',
  'ring.c',
  'srq_commands.c',
)
