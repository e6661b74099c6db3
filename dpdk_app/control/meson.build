app_sources += files(
  'heartbeat.c',
  'instance.c',
  'loop.c',
  'metrics.c',
  'server.c',
  'telemetry.c',
)
