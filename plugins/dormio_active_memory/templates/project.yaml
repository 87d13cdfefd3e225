description: Work that spans weeks and several people.
sections:
  objective: The outcome, and how it will be measured.
  scope: What is in, and what is deliberately out.
  people: Who owns what, and who must be told.
  milestones: Each deliverable with its date and state.
  decisions: What was decided, by whom, and why.
  risks: What could go wrong, and the answer to each.
  status: Where things stand today.
