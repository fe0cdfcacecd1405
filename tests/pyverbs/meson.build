foreach mode : ['extended', 'native', 'packets']
  test(
    'pyverbs-' + mode,
    as_user,
    args: [files('with-interface'), on_device, mode, files('gate', mode == 'native' ? 'native.txt' : 'extended.txt')],
    suite: 'system',
    protocol: 'tap',
    env: test_env,
    timeout: 900,
  )
endforeach
