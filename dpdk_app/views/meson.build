app_sources += files(
  'counters.c',
  'floods.c',
  'flows.c',
  'layout.c',
  'meter.c',
  'prometheus.c',
  'stats.c',
)
