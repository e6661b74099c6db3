app_sources += files('field_tests.c', 'match.c')
