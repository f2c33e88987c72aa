"""The ranking's cases: a covering set of commands, models, interfaces and inputs, each with its peers."""
