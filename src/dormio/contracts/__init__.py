"""What a plugin author reads: scopes, records, protocols, hooks, the turn, tools, domains and the vocabulary."""
