app_sources += files(
  'change.c',
  'config_text.c',
  'rehearse.c',
  'run.c',
  'startup.c',
)
