"""The resolver of Clark and Manning (2016): a rule-based detector and a mention ranker."""
