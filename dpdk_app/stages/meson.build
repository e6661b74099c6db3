app_sources += files(
  'branch.c',
  'dispatch.c',
  'relieve.c',
  'ring.c',
  'rx.c',
  'shed.c',
  'stages.c',
  'tx.c',
  'tx_send.c',
  'valve.c',
)
