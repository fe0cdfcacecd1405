executable('late-binding', 'late_binding.c', dependencies: system_verbs.partial_dependency(compile_args: true))

# Only `scripts/test --applications` installs these.
foreach name, package : {'mpich': 'mpich', 'openmpi': 'ompi-c'}
  mpi = dependency(package, required: false, include_type: 'system')
  if mpi.found()
    executable('collectives-' + name, 'collectives.c', dependencies: mpi)
    executable(
      'unmapping-' + name,
      ['fresh_buffers.c', memory_sources],
      include_directories: memory_headers,
      link_args: memory_link_args,
      dependencies: memory_dependencies + [mpi, test_main],
    )
  endif
endforeach

foreach name : ['benchmarks', 'containers', 'frameworks', 'memory_hooks', 'mpi', 'rdmacm']
  bats_tests += {
    'applications-' + name: {'file': files(name + '.bats'), 'suite': 'applications', 'timeout': 900},
  }
endforeach
