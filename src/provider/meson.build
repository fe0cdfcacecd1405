ibverbs = dependency('libibverbs')

provider_sources = files(
  '../base/vfio/space.c',
  'context/async.c',
  'context/calls.c',
  'context/qp_table.c',
  'control/connection.c',
  'control/fields.c',
  'control/verb.c',
  'host/faults.c',
  'host/host.c',
  'host/inlets.c',
  'host/lane.c',
  'host/notices.c',
  'host/progress.c',
  'queue/builder.c',
  'queue/channel.c',
  'queue/flush.c',
  'queue/iterator.c',
  'queue/operations.c',
  'queue/poll.c',
  'queue/poll_extended.c',
  'queue/poll_native.c',
  'queue/post_extended.c',
  'queue/post_native.c',
  'queue/refusal.c',
  'queue/status.c',
  'verbs/ah.c',
  'verbs/buffer.c',
  'verbs/context.c',
  'verbs/cq.c',
  'verbs/device.c',
  'verbs/dm.c',
  'verbs/fork.c',
  'verbs/mr.c',
  'verbs/multicast.c',
  'verbs/mw.c',
  'verbs/pd.c',
  'verbs/persistence.c',
  'verbs/qp.c',
  'verbs/qp_state.c',
  'verbs/query.c',
  'verbs/raw.c',
  'verbs/rings.c',
  'verbs/srq.c',
  'verbs/srq_resize.c',
  'verbs/watch.c',
  'verbs/xrc.c',
)
provider_dependencies = [engine, jansson, threads, ibverbs.partial_dependency(compile_args: true)]

subdir('cm')
subdir('loader')
subdir('memory')

provider_core = static_library(
  'provider',
  provider_sources,
  dependencies: provider_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# The provider's insides, for unit tests.
provider = declare_dependency(
  link_with: provider_core,
  include_directories: '.',
  dependencies: provider_dependencies,
)

foreach name, library : loader_libraries
  shared_library(
    name,
    kwargs: library,
    dependencies: provider,
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: provider_dir,
  )
endforeach

run_command('ln', '-sfn', system_path, meson.current_build_dir() / system_name, check: true)
install_symlink(system_name, pointing_to: system_path, install_dir: provider_dir)
