description: A choice between options.
sections:
  context: What must be chosen, by whom, and by when.
  criteria: What matters, most important first.
  options: Each option with its costs and benefits.
  choice: What was chosen, and the deciding reason.
  revisit_if: What would reopen the question.
