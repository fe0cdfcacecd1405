paths = {
  'prefix': get_option('prefix'),
  'bindir': get_option('prefix') / get_option('bindir'),
  'provider_dir': provider_dir,
  'version': meson.project_version(),
}
doc_dir = get_option('datadir') / 'doc/rnic'

# systemd and udev look in lib/ of /usr and /usr/local, whatever the library folder is called.
configure_file(input: 'rnicd.service.in', output: 'rnicd.service', configuration: paths, install_dir: 'lib/systemd/system')
foreach unit, variant : {
  'rnic-bind@.service': {'mode': '', 'option': ''},
  'rnic-bind-no-iommu@.service': {'mode': ', with no IOMMU to protect memory', 'option': ' --no-iommu'},
}
  configure_file(input: 'rnic-bind@.service.in', output: unit, configuration: paths + variant, install_dir: 'lib/systemd/system')
endforeach
install_data('rnicd.socket', install_dir: 'lib/systemd/system')
install_data('rnic.sysusers', rename: 'rnic.conf', install_dir: 'lib/sysusers.d')
configure_file(input: '70-rnic.rules.in', output: '70-rnic.rules', configuration: paths, install_dir: 'lib/udev/rules.d')

configure_file(
  input: 'rnic.pc.in',
  output: 'rnic.pc',
  configuration: paths,
  install_dir: get_option('libdir') / 'pkgconfig',
)

install_data('../docs/schema.json', install_dir: get_option('datadir') / 'rnic')
install_data('rnicd.conf', install_dir: doc_dir / 'examples')
install_subdir('../examples', exclude_files: 'meson.build', install_dir: doc_dir)
