bench_ibverbs = dependency('libibverbs')

executable('copy', 'copy.c', dependencies: base)
executable('tcp-latency', 'tcp_latency.c', dependencies: base)
executable('idle-qps', 'idle_qps.c', dependencies: bench_ibverbs)
