sources = files(run_command('sh', '-c', 'find . -name "*.c" ! -path ./cli/main.c | sort', check: true).stdout().split())
foreach folder : ['kernel', 'symbols', 'syscalls', 'scriptlet', 'output']
  if import('fs').exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

source_root = include_directories('.', '../include')
core = static_library('weir', sources, include_directories: source_root, dependencies: libraries)
main_source = files('cli/main.c')
