cmocka = dependency('cmocka')

subdir('unit')
subdir('system')
subdir('bench')
if get_option('fuzz')
  subdir('fuzz')
endif
