cmocka = dependency('cmocka')

subdir('unit')
subdir('engine')
subdir('system')
subdir('bench')
if get_option('fuzz')
  subdir('fuzz')
endif
