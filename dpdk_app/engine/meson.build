app_sources += files(
  'meta.c',
)
