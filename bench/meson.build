bench_ibverbs = dependency('libibverbs')
bench_threads = dependency('threads')

executable('bare', 'bare.c', dependencies: base)
executable('threads', 'threads.c', dependencies: [base, bench_ibverbs, bench_threads])
executable('clients', 'clients.c', dependencies: [base, bench_ibverbs, bench_threads])
executable('idle-qps', 'idle_qps.c', dependencies: bench_ibverbs)
executable('delay-line', 'delay_line.c', dependencies: base)
executable('wire-writes', 'wire_writes.c', dependencies: [base, bench_ibverbs])
executable('scale', 'scale.c', dependencies: [base, bench_ibverbs])
executable('guest-objects', 'guest_rows/objects.c', dependencies: [base, bench_ibverbs])

# bench/run installs it.
bench_mpi = dependency('mpich', required: false, include_type: 'system')
if bench_mpi.found()
  executable('ranks', 'ranks.c', dependencies: bench_mpi)
endif
