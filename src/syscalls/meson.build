sources += custom_target(
  input: ['calls.txt', 'types.txt', 'constants.txt'],
  output: 'tables.c',
  command: [find_program('../../scripts/syscall-tables'), '@OUTPUT@', '@INPUT@'],
)
