description: A sale being worked on.
sections:
  need: The buyer's problem, in their words.
  stakeholders: Who decides, who champions, who may block.
  offer: What is proposed, at what price and on what terms.
  objections: Each doubt or competitor, and the answer given.
  stage: Where the deal stands, and the expected close.
  next_steps: The next contact, with its owner and date.
