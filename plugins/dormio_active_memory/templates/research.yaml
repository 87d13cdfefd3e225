description: A question being investigated.
sections:
  question: What is to be found out, and what depends on the answer.
  hypotheses: Candidate answers, and what would rule each out.
  sources: What was read, where it is, and how far to trust it.
  findings: What is established, each with its source.
  open_questions: What is still unknown or disputed.
  conclusion: The best answer so far, and how sure it is.
