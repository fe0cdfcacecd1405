datadir = get_option('datadir')

install_data('rnicctl.bash', rename: 'rnicctl', install_dir: datadir / 'bash-completion/completions')
install_data('_rnicctl', install_dir: datadir / 'zsh/site-functions')
install_data('rnicctl.fish', install_dir: datadir / 'fish/vendor_completions.d')
