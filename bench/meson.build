# scripts/bench builds these.
executable(
  'work', 'workloads/work.c',
  c_args: ['-fno-omit-frame-pointer', '-Wno-missing-prototypes'],
  dependencies: dependency('threads'),
  build_by_default: false,
)
executable('redis_load', 'workloads/redis_load.c', build_by_default: false)
executable('entries', '../tests/workloads/entries.c', build_by_default: false)
custom_target(
  input: 'least.bpf.c',
  output: 'least.bpf.o',
  depfile: 'least.d',
  command: compile_bpf,
)
foreach name : ['floor', 'least', 'merge']
  executable(
    name, name + '.c',
    include_directories: source_root,
    link_with: core,
    dependencies: libraries,
    build_by_default: false,
  )
endforeach
