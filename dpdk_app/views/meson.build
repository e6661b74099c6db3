app_sources += files(
  'classes.c',
  'counters.c',
  'floods.c',
  'flows.c',
  'layout.c',
  'lists.c',
  'meter.c',
  'prometheus.c',
  'stats.c',
)
