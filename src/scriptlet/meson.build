sources += files(
  'build_dir.c',
  'clang.c',
  'classic.c',
  'compile.c',
  'counter.c',
  'image.c',
  'inference.c',
  'kernel_types.c',
  'link.c',
  'names.c',
  'object.c',
  'object_maps.c',
  'product.c',
  'refusal.c',
  'settings.c',
  'source.c',
  'tokens.c',
)

own_headers = meson.project_source_root() / 'include'
libbpf_headers = dependency('libbpf').get_variable('includedir')

header_arguments = []
header_files = []
foreach group : [
  [own_headers, ['weir.h', 'vmlinux.h', 'weir/prelude.h', 'weir/stubs.h']],
  [
    own_headers / 'classic',
    ['bpf.h', 'bpf/bpf.h', 'bpf_helpers.h', 'linux/errno.h', 'linux/ptrace.h', 'linux/version.h',
     'pid_filter.h', 'stdio.h', 'unistd.h'],
  ],
  [
    libbpf_headers,
    ['bpf/bpf_core_read.h', 'bpf/bpf_endian.h', 'bpf/bpf_helper_defs.h', 'bpf/bpf_helpers.h',
     'bpf/bpf_tracing.h', 'bpf/usdt.bpf.h'],
  ],
]
  header_arguments += '--root=' + group[0]
  foreach name : group[1]
    header_arguments += group[0] / name
    header_files += group[0] / name
  endforeach
endforeach

sources += custom_target(
  output: 'built_in_headers.c',
  depend_files: header_files,
  command: [embed, '@OUTPUT@', 'built_in_headers', header_arguments],
)
