app_sources += files(
  'instance.c',
  'loop.c',
  'metrics.c',
  'server.c',
  'telemetry.c',
)
