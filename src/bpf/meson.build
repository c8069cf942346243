compile_bpf = [
  find_program('../../scripts/compile-bpf'), host_machine.cpu_family(), '@INPUT@', '@OUTPUT@',
  '-MD', '-MF', '@DEPFILE@', '-MT', '@OUTPUT@', get_option('werror') ? '-Werror' : [],
]

# Each object is known to builtin_new() by its name here.
bpf_objects = []
foreach name : [
  'goroutines',
  'lineage',
  'rows',
  'python',
  'request',
  'syscalls',
  'scheduler',
]
  bpf_objects += custom_target(
    input: name + '.bpf.c',
    output: name,
    depfile: name + '.d',
    command: compile_bpf,
  )
endforeach

sources += custom_target(
  input: bpf_objects,
  output: 'builtin_objects.c',
  command: [embed, '@OUTPUT@', 'builtin_objects', '@INPUT@'],
)
