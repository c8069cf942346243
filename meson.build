project(
  'weir', 'c',
  version: '0.1.0',
  license: 'GPL-2.0-or-later',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DWEIR_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wvla',
  '-ffunction-sections',
  '-fdata-sections',
  # Tables of operations share their signatures, and tables of data leave their last fields out.
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  language: 'c',
)

# Else GCC clears a struct such as an event with an instruction that is slow to start.
add_project_arguments(
  cc.get_supported_arguments('-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign'),
  language: 'c',
)

libraries = [
  dependency('libbpf', version: '>=1.1'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('capstone', include_type: 'system'),
  dependency('libzstd'),
  dependency('liblzma'),
  dependency('zlib'),
  dependency('threads'),
  cc.find_library('iberty'),
  cc.find_library('m'),
]

embed = find_program('scripts/embed')

subdir('src')
executable(
  'weir', main_source,
  include_directories: source_root,
  link_with: core,
  link_args: '-Wl,--gc-sections',
  dependencies: libraries,
  install: true,
)
subdir('bench')
if get_option('tests')
  subdir('tests/unit')
endif
subdir('packaging')
if get_option('fuzz')
  subdir('tests/fuzz')
endif
