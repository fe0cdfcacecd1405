# Plain verbs programs: they link the system's libibverbs, and know nothing of rnic.
foreach name : ['early_reuse', 'remote_counter', 'send_receive']
  executable(
    name.replace('_', '-'),
    name + '.c',
    'loopback.c',
    dependencies: dependency('libibverbs'),
    c_args: '-g', # for the lines in the reports of `rnicctl check`
  )
endforeach
