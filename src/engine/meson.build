# "engine/..." resolves through this link, as "base/..." does.
run_command('ln', '-sfn', meson.current_source_dir(), meson.current_build_dir() / 'engine', check: true)
engine_include = '-I' + meson.current_build_dir()

# A message passes through many small files, and inlining across them saves a tenth of its time.
across_files = cc.get_id() == 'gcc' and get_option('b_sanitize') == 'none' and not get_option('b_coverage') ? ['-flto=auto', '-ffat-lto-objects',  '-O3'] : []

isal = dependency('libisal')

transport_sources = files(
  'transport/answers.c',
  'transport/packet.c',
  'transport/path.c',
  'transport/qp.c',
  'transport/rate.c',
  'transport/requester.c',
  'transport/responder.c',
  'transport/responses.c',
  'transport/retry.c',
)

engine_library = static_library(
  'engine',
  transport_sources,
  files(
    'link/links.c',
    'link/ring.c',
    'link/route.c',
    'queue/cq.c',
    'queue/eq.c',
    'queue/memory.c',
    'rdma/completion_queue.c',
    'rdma/connection.c',
    'rdma/datagram.c',
    'rdma/direct_write.c',
    'rdma/engine.c',
    'rdma/faults.c',
    'rdma/held_ack.c',
    'rdma/keys.c',
    'rdma/memory_window.c',
    'rdma/mode_extended.c',
    'rdma/mode_native.c',
    'rdma/mode_native_datagram.c',
    'rdma/operations.c',
    'rdma/queue_pair.c',
    'rdma/receive_side.c',
    'rdma/request.c',
    'rdma/send_side.c',
    'rdma/sockets.c',
    'rdma/work_queue.c',
    'rdma/xrc.c',
    'wire/burst.c',
    'wire/codec.c',
    'wire/headers.c',
    'wire/icmp.c',
    'wire/icrc.c',
    'wire/outlets.c',
    'wire/reader.c',
    'wire/sender.c',
    'wire/socket.c',
  ),
  c_args: [engine_include, across_files, cc.get_supported_arguments('-mprfchw')],
  dependencies: [base, formats, isal],
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

engine = declare_dependency(link_with: engine_library, compile_args: engine_include, dependencies: [base, formats, isal])
