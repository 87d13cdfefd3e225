description: One piece of work, from goal to result.
sections:
  goal: What done looks like, in a sentence or two.
  plan: The steps, in order, each ticked when finished.
  progress: What has been done and what it showed.
  blockers: What stands in the way, and who can clear it.
  next_steps: What to do first on coming back.
