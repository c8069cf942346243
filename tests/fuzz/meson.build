foreach source : run_command('sh', '-c', 'ls fuzz_*.c', check: true).stdout().split()
  executable(
    source.split('.')[0], source,
    include_directories: source_root,
    link_with: core,
    link_args: '-fsanitize=fuzzer',
    dependencies: libraries,
  )
endforeach
