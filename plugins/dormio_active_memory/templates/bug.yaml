description: A defect being tracked down.
sections:
  symptom: What happens, and what should happen.
  reproduction: The shortest steps that show it, with versions.
  ruled_out: Causes that were tested and are not it.
  cause: The fault, and where it is.
  fix: What was changed.
  verification: The test that failed before and passes now.
