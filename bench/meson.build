bench_ibverbs = dependency('libibverbs')

executable('copy', 'copy.c', dependencies: base)
executable('tcp-latency', 'tcp_latency.c', dependencies: base)
executable('idle-qps', 'idle_qps.c', dependencies: bench_ibverbs)
executable('wire-ceiling', 'wire_ceiling.c', dependencies: [base, isal])
executable('wire-writes', 'wire_writes.c', dependencies: [base, bench_ibverbs])
executable('scale', 'scale.c', dependencies: [base, bench_ibverbs])
executable('guest-objects', 'guest_rows/objects.c', dependencies: [base, bench_ibverbs])
