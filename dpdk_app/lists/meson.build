app_sources += files(
  'copies.c',
  'journal.c',
  'lists.c',
)
