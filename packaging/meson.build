# What is shipped beside the program.
documents = get_option('datadir') / 'doc/weir'

install_subdir('../include', install_dir: get_option('includedir') / 'weir', strip_directory: true)
install_subdir('../docs', install_dir: documents)
install_subdir('../examples', install_dir: documents)
install_data('../README.md', '../CONTRIBUTING.md', '../LICENSE', install_dir: documents)
install_data('../include/LICENSE', install_dir: documents / 'include')
install_data('weir-alerts.yml', install_dir: documents / 'packaging')
install_data('weir@.service', install_dir: 'lib/systemd/system')

# The same objects, linked so that they need nothing. scripts/package asks for it.
packaged = []
unpackaged = []
foreach library : libraries
  if library.type_name() == 'pkgconfig'
    packaged += library.name()
  elif library.type_name() == 'library'
    unpackaged += library
  endif
endforeach
archives = run_command('pkg-config', '--static', '--libs', packaged, check: false).stdout().split()
executable(
  'weir-static', main_source, 'static.c',
  include_directories: source_root,
  objects: core.extract_all_objects(recursive: true),
  link_args: ['-static-pie', '-Wl,--gc-sections', archives],
  dependencies: unpackaged,
  build_by_default: false,
)

if not meson.can_run_host_binaries()
  subdir_done()
endif

completion_parts = custom_target(
  input: ['completion.bash', 'completion.zsh'],
  output: 'completion_parts.c',
  command: [embed, '@OUTPUT@', 'completion_parts', '@INPUT@'],
)
describe = executable(
  'describe', 'describe.c', 'manual.c', 'completion.c', completion_parts,
  include_directories: source_root,
  link_whole: core,
  link_args: '-Wl,--gc-sections',
  dependencies: libraries,
)

manual = get_option('mandir') / 'man1'
described = {
  'weir': ['weir.1', manual],
  'bash': ['weir', get_option('datadir') / 'bash-completion/completions'],
  'zsh': ['_weir', get_option('datadir') / 'zsh/site-functions'],
}
foreach name : [
  'why', 'record', 'trace', 'stat', 'script', 'report', 'export', 'list', 'compile', 'doctor',
]
  described += {name: ['weir-@0@.1'.format(name), manual]}
endforeach
foreach subject, file : described
  custom_target(
    output: file[0],
    command: [describe, subject],
    capture: true,
    install: true,
    install_dir: file[1],
  )
endforeach
