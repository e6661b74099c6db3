app_sources += files(
  'args.c',
  'table.c',
)
