# One copy of weir's code for all the test programs, which then link in no time.
shared_core = shared_library('weir-core', link_whole: core, dependencies: libraries)

foreach source : run_command('sh', '-c', 'ls test_*.c', check: true).stdout().split()
  name = source.split('.')[0]
  test(
    name,
    executable(
      name, source,
      include_directories: source_root,
      link_with: shared_core,
      dependencies: [libraries, dependency('cmocka')],
    ),
    workdir: meson.project_source_root(),
    timeout: 120,
  )
endforeach
