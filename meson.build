project('weir', 'c',
  version: '1.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0.0',
  # With -fPIC, no global function of a static library could be inlined.
  default_options: ['c_std=gnu11', 'optimization=3', 'debug=true', 'warning_level=2',
                    'b_staticpic=false', 'b_pie=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DWEIR_VERSION="@0@"'.format(meson.project_version()),
  # Worker metrics are specified bit for bit, without fused multiply-add.
  '-ffp-contract=off',
  # DPDK's -march=corei7 would tune for that CPU, with bit scans that are slow on AMD's.
  '-mtune=generic',
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  language: 'c',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

top_inc = include_directories('.')
libm = cc.find_library('m')
threads = dependency('threads')
jansson = dependency('jansson')
libarchive = dependency('libarchive')
libbpf = dependency('libbpf')
libdpdk = dependency('libdpdk', include_type: 'system')
libedit = dependency('libedit', include_type: 'system')
libevent = dependency('libevent')
libnl = dependency('libnl-route-3.0', include_type: 'system')
libpcap = dependency('libpcap', include_type: 'system')
libsystemd = dependency('libsystemd')

# Each folder may use only those above it.
custom_target('layers', output: 'layers.txt', capture: true, build_by_default: true,
  build_always_stale: true, command: find_program('scripts/check-layers'))
subdir('core')
subdir('config')
subdir('dpdk_app/stages') # only for the descriptions of the stage types
subdir('cli')
subdir('bpf')
subdir('dpdk_app')
subdir('docs/man')
subdir('packaging')

if get_option('tests')
  subdir('tests')
endif
