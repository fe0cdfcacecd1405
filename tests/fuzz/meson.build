# Each folder adds to this table, whose keys are those of `unit_tests`.
fuzz_targets = {}

foreach folder : ['adapter', 'wire', 'link', 'bus', 'driver', 'cm', 'socket', 'provider']
  subdir(folder)
endforeach

# In scripts/fuzz's build libFuzzer drives each target. In any other, replay.c makes it a unit test.
foreach name, entry : fuzz_targets
  if '-fsanitize=fuzzer-no-link' in get_option('c_args')
    executable(
      name,
      entry['sources'],
      c_args: entry.get('c_args', []),
      link_args: ['-fsanitize=fuzzer'] + entry.get('link_args', []),
      include_directories: entry.get('include_directories', []),
      dependencies: [test_random] + entry.get('dependencies', []),
    )
  else
    replayed = entry + {
      'sources': [entry['sources'], files('replay.c')],
      'c_args': ['-DFUZZ_INPUTS="@0@"'.format(meson.current_source_dir() / 'inputs' / name)] + entry.get('c_args', []),
    }
    unit_tests += {'fuzz-' + name: replayed}
  endif
endforeach
