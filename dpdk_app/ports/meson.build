app_sources += files(
  'eal.c',
  'ethdev_driver.c',
  'iface.c',
  'links.c',
  'packet_driver.c',
  'pool.c',
  'port_commands.c',
  'ports.c',
  'rss.c',
)
