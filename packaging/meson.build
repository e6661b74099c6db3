install_data('weir@.service', install_dir: 'lib/systemd/system')
install_data('example.conf', 'example.env', 'pci.conf', 'pci_mlx5.conf',
  install_dir: get_option('datadir') / 'doc/weir/examples')
if libnats.found()
  install_data('weir-fleet@.service', install_dir: 'lib/systemd/system')
  install_data('example.fleet', install_dir: get_option('datadir') / 'doc/weir/examples')
endif
