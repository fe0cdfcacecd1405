foreach mode, extended : {'native': 'false', 'extended': 'true'}
  fuzz_targets += {
    'completions-' + mode: {
      'sources': files('completions.c'),
      'c_args': ['-DEXTENDED=' + extended],
      'dependencies': [provider_rig],
    },
  }
endforeach
