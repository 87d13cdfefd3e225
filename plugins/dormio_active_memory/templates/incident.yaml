description: An outage or failure, from alert to follow-up.
sections:
  summary: What is broken, since when, and how severe it is.
  impact: Who and what is affected, with numbers.
  responders: Who leads, who investigates, who communicates.
  timeline: What happened and what was tried, each with its time.
  cause: The trigger and the underlying fault, marked as suspected or confirmed.
  mitigation: What restored service, and what must be undone later.
  follow_ups: What prevents a repeat, each with an owner and a date.
