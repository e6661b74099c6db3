app_sources += files(
  'balancers.c',
  'controllers.c',
  'lcore_metrics.c',
  'registry.c',
  'workers.c',
)
