driver_sources += files('apply.c', 'config.c', 'link.c', 'parse.c', 'settings.c')
driver_dependencies += dependency('inih')

config_path = get_option('prefix') / get_option('sysconfdir') / 'rnic/rnicd.conf'
driver_dependencies += declare_dependency(compile_args: '-DRNIC_CONFIG_PATH="@0@"'.format(config_path))
