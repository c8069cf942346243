sources += files(
  'child.c',
  'cpus.c',
  'downstream.c',
  'host.c',
  'identity.c',
  'kernel.c',
  'limits.c',
  'mount.c',
  'perf.c',
  'privilege.c',
  'procfs.c',
  'signals.c',
)
