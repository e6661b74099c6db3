app_sources += files(
  'capture_stream.c',
  'heartbeat.c',
  'instance.c',
  'loop.c',
  'metrics.c',
  'pcapng.c',
  'planning.c',
  'server.c',
  'telemetry.c',
  'usual_file.c',
)
