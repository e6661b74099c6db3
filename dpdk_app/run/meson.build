app_sources += files(
  'live.c',
  'replay.c',
  'run.c',
)
