description: A change to software, from requirement to release.
sections:
  requirements: What users must be able to do.
  design: The approach, and the alternatives rejected.
  files: The code that matters, and what each part does.
  progress: What is built, and what is left.
  tests: What is covered, and how to run it.
  rollout: Flags, migrations, and the way back.
