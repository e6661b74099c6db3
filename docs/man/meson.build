generate = executable('generate', 'generate.c', '../../dpdk_app/options/table.c',
  dependencies: commands_dep)

completions = get_option('datadir') / 'bash-completion/completions'

# Each is made from NAME.in, and installed in this folder.
pages = {
  'weir.8': get_option('mandir') / 'man8',
  'weirctl.8': get_option('mandir') / 'man8',
  'weir.conf.5': get_option('mandir') / 'man5',
  'weir.bash': completions,
}
foreach name, folder : pages
  custom_target(input: name + '.in', output: name, command: generate, feed: true, capture: true,
    install: true, install_dir: folder)
endforeach
install_data('weirctl.bash', install_dir: completions)

# docs/commands.md is a copy of this, and a test keeps it current.
custom_target(input: 'commands.md.in', output: 'commands.md', command: generate, feed: true,
  capture: true, build_by_default: true)
