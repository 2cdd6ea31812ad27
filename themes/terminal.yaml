# Only the terminal's own 16 colours. Yellow, black and white are left out: each vanishes on some background.
dark: true
roles:
  background: default
  surface: default
  text: none
  muted: dim
  accent: bright_blue
  success: green
  warning: magenta
  error: red
  border: bright_black
  selection: reverse
  code: cyan
  added: green
  removed: red
  added_line: none
  removed_line: none
  added_word: bold underline green
  removed_word: bold underline red
  mode.agent: bright_blue
  mode.plan: cyan
  mode.research: magenta
  mode.debug: red
  mode.ask: green
  mode.custom: default
  syntax.keyword: magenta
  syntax.string: cyan
  syntax.number: cyan
  syntax.comment: dim
  syntax.function: bright_blue
  syntax.type: bold
