description: A subject or skill being learned.
sections:
  goal: What the learner wants to be able to do, and by when.
  level: What they can do already.
  covered: Topics studied, dated.
  difficulties: Mistakes that recur, and what helped.
  next_lesson: What to review, and what to start.
