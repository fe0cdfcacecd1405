verbs_fixture = declare_dependency(
  link_with: static_library(
    'verbs-fixture',
    files('fixture/ends.c', 'fixture/expect.c', 'fixture/objects.c', 'fixture/work.c'),
    dependencies: [check, system_verbs, test_random],
  ),
  include_directories: include_directories('.'),
  dependencies: [system_verbs, threads],
)

verbs_tests += {
  'verbs-basic': {
    'sources': files(
      'basic/capabilities.c',
      'basic/chains.c',
      'basic/channels.c',
      'basic/closed_contexts.c',
      'basic/conversations.c',
      'basic/device.c',
      'basic/events.c',
      'basic/failures.c',
      'basic/fast_path.c',
      'basic/lifetimes.c',
      'basic/limits.c',
      'basic/ordering.c',
      'basic/other_memory.c',
      'basic/posting.c',
      'basic/processes.c',
      'basic/protection.c',
      'basic/regions.c',
      'basic/sizes.c',
      'basic/stopped_peer.c',
      'basic/threads.c',
      'basic/transfers.c',
      'basic/transitions.c',
    ),
    'dependencies': [verbs_fixture],
    'modes': ['extended', 'native', 'packets', 'native-packets', 'system', 'wire', 'native-wire', 'system-wire'],
  },
  'verbs-extended': {
    'sources': files(
      'extended/atomics.c',
      'extended/builders.c',
      'extended/completion_queues.c',
      'extended/datagrams.c',
      'extended/drain.c',
      'extended/flush.c',
      'extended/inline.c',
      'extended/moderation.c',
      'extended/multicast.c',
      'extended/races.c',
      'extended/reregistration.c',
      'extended/segments.c',
      'extended/shared_receives.c',
      'extended/unreliable.c',
      'extended/windows.c',
      'extended/xrc.c',
    ),
    'link_args': ['-Wl,--export-dynamic-symbol=msync'],
    'dependencies': [verbs_fixture],
    'modes': ['extended', 'packets', 'system', 'vfio-user', 'wire'],
  },
  'verbs-resets': {
    'sources': files('resets/completions.c'),
    'dependencies': [verbs_fixture],
    'modes': ['extended', 'native', 'system', 'native-system'],
  },
}

verbs_tests += {
  'verbs-direct-writes': {
    'sources': files('direct/writes.c'),
    'link_args': ['-Wl,--export-dynamic-symbol=process_vm_writev'],
    'dependencies': [verbs_fixture],
    'modes': ['extended', 'native', 'system'],
  },
}
