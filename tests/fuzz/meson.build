foreach name : ['classic', 'filter', 'format', 'go_table', 'hotspot', 'otlp', 'protocols', 'python', 'reader', 'report', 'spelling', 'syscalls', 'v8_positions']
  executable(
    'fuzz_' + name, 'fuzz_' + name + '.c',
    include_directories: source_root,
    link_with: core,
    link_args: '-fsanitize=fuzzer',
    dependencies: libraries,
  )
endforeach
