scdoc = find_program('scdoc')
typeset = ['sh', '-c', 'cat "$@" | "$0"', scdoc, '@INPUT@']

commands_source = custom_target(output: 'commands.scd', command: [rnicctl, '--manual-source'], capture: true)

foreach page, parts : {
  'rnicctl.1': ['rnicctl.1.scd', commands_source, 'rnicctl.1.end.scd'],
  'rnicctl-check.1': ['rnicctl-check.1.scd'],
  'rnic-adapter.1': ['rnic-adapter.1.scd'],
  'rnicd.conf.5': ['rnicd.conf.5.scd'],
  'rnicd.8': ['rnicd.8.scd'],
}
  custom_target(
    input: parts,
    output: page,
    command: typeset,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
