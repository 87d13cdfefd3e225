description: One meeting, or a recurring one.
sections:
  purpose: What the meeting must settle.
  attendees: Who took part, and who was missing.
  agenda: The topics, in order.
  discussion: The main points and disagreements.
  decisions: What was agreed.
  action_items: Who does what by when.
