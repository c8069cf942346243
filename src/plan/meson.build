sources += files(
  'channels.c',
  'map_terms.c',
  'plan.c',
  'programs.c',
  'request.c',
  'scope.c',
  'scriptlets.c',
  'syscalls.c',
  'window_probes.c',
  'windows.c',
)
