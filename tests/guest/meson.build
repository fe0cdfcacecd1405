# Programs for the guest checks, which scripts/lab runs.
executable(
  'meddle',
  'vfio/meddle.c',
  dependencies: [base, system_verbs],
  export_dynamic: true,
)
executable('side-by-side', 'side_by_side.c', dependencies: selftest_steps)
