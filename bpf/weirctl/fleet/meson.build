libnats = dependency('libnats', required: get_option('fleet'))
fleet_values_dep = declare_dependency(sources: 'values.c', dependencies: cli_dep)

if libnats.found()
  weirctl_sources += files(
    'agent.c',
    'commands.c',
    'connection.c',
    'lists.c',
    'mirror.c',
    'options.c',
    'watch.c',
  )
  weirctl_deps += [fleet_values_dep, libnats]
  weirctl_args += '-DWEIR_WITH_FLEET'
else
  weirctl_sources += files('disabled.c')
endif
