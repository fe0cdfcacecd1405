memory_headers = include_directories('../../src/provider')
memory_sources = files('heap.c', 'pages.c', 'remapping.c', 'under_way.c', '../../src/base/thread_state.c')
memory_link_args = ['-Wl,--export-dynamic-symbol=process_vm_writev']
memory_dependencies = [base.partial_dependency(compile_args: true), verbs_fixture]

unit_tests += {
  'memory-range-tree': {
    'sources': files('range_tree.c', '../../src/provider/memory/range_tree.c'),
    'include_directories': memory_headers,
    'dependencies': [base],
  },
}

verbs_tests += {
  'memory-unmapping': {
    'sources': memory_sources,
    'include_directories': memory_headers,
    'link_args': memory_link_args,
    'dependencies': memory_dependencies,
    'modes': ['extended', 'native', 'system'],
  },
  'memory-on-demand': {
    'sources': files('on_demand.c', 'pages.c'),
    'include_directories': memory_headers,
    'dependencies': [verbs_fixture],
    'modes': ['extended', 'system', 'vfio-user', 'wire'],
  },
}

executable('forbid', 'forbid.c')

# A sanitized program on the ordinary library, as users have it.
foreach sanitizer : ['address', 'thread']
  flag = '-fsanitize=' + sanitizer
  if get_option('b_sanitize') == 'none' and cc.links('int main(void) { return 0; }', args: flag, name: flag)
    executable(
      'unmapping-' + sanitizer,
      memory_sources,
      c_args: flag,
      link_args: memory_link_args + flag,
      include_directories: memory_headers,
      dependencies: memory_dependencies + test_main,
    )
  endif
endforeach

bats_tests += {'memory-surroundings': {'file': files('surroundings.bats')}}
