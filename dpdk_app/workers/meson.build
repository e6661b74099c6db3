app_sources += files(
  'controllers.c',
  'lcore_metrics.c',
  'lease_tables.c',
  'roster.c',
  'workers.c',
)
