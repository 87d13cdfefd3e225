description: One customer or account.
sections:
  profile: Who they are, their plan, and their renewal date.
  contacts: People, their roles, and how they like to be reached.
  goals: What they want from the product.
  open_issues: Unresolved problems, with ticket numbers.
  commitments: What was promised to them, by whom, and by when.
  history: Notable conversations and events, dated.
