- id: session-audit-guard
  name: session-audit commit guard
  description: Records whether a commit takes up another session's work. Pass `--enforce` in `args` to refuse it.
  entry: session-audit guard
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
