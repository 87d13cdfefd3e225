description: A document being drafted.
sections:
  brief: The audience, the purpose, the length and the deadline.
  outline: The parts, and the point of each.
  material: Facts, quotations and their sources.
  style: Voice, terms to use, and terms to avoid.
  feedback: What readers said, and what was done about it.
  status: Which parts are drafted, revised or final.
