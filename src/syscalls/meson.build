sources += files(
  'copies.c',
  'decode.c',
  'decode_memory.c',
  'decode_signal.c',
  'decode_socket.c',
  'pairs.c',
  'pattern.c',
  'printer.c',
  'record.c',
  'table.c',
)

sources += custom_target(
  input: ['calls.txt', 'types.txt', 'constants.txt'],
  output: 'tables.c',
  command: [find_program('../../scripts/syscall-tables'), '@OUTPUT@', '@INPUT@'],
)
