simulator_library = static_library(
  'simulator',
  files(
    'simulator/network.c',
    'simulator/owner.c',
    'simulator/rings.c',
    'simulator/schedule.c',
    'simulator/world.c',
    'schedules.c',
  ),
  include_directories: test_includes,
  dependencies: [adapter, check],
)
simulator = declare_dependency(link_whole: simulator_library, dependencies: adapter)

unit_tests += {
  'engine-transport': {
    'sources': files('congestion.c', 'links.c', 'requester.c', 'responder.c'),
    'dependencies': [simulator],
  },
}

# The simulator is itself tested: each of these puts a known fault into a copy of one file.
mutations = {
  'first-refused-at-retry': ['responses.c', 's/ || psn == rq->retry_psn;/;/'],
  'ack-passes-read': ['responses.c', 's/rq->unacked = MIN(end, request_end);/rq->unacked = end;/; s/rq->unacked == request_end/rq->unacked >= request_end/'],
  'retry-address-kept': ['requester.c', 's/ + start + received/ + start/'],
  'retry-length-kept': ['requester.c', 's/? length - received/? length/'],
  'slow-peer-given-up': ['retry.c', 's/roce_owner_is_silent(qp, rq->epoch)/true/'],
  'segment-takes-one-psn': ['responder.c', 's/rs->expected += roce_segment_packets(segment)/rs->expected++/'],
  'share-kept-on-leaving': ['qp.c', 's/roce_path_leave(qp, 0);//'],
}
foreach name, mutation : mutations
  mutant = custom_target(
    input: meson.project_source_root() / 'src/engine/transport' / mutation[0],
    output: name + '.c',
    command: ['sed', mutation[1], '@INPUT@'],
    capture: true,
  )
  executable(name, mutant, dependencies: [simulator, test_main])
endforeach
bats_tests += {'engine-transport-mutations': {'file': files('mutations.bats')}}
