fuzz_targets += {
  'pf-replies': {
    'sources': scripted_sources + files('pf_replies.c'),
    'dependencies': [driver],
    'include_directories': scripted_include,
    'link_args': scripted_link_args,
  },
}
