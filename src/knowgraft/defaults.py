"""Defaults that the command shows in its help, kept apart so that showing them loads nothing."""

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_TEMPLATE = "{name} is defined as {definition}"
ALL_PROPERTIES = "P-A,P-S,P-F,A-S,A-F,S-F"
DEFAULT_MIN_SCORE = 0.1
DEFAULT_CANDIDATES = 100
DEFAULT_EXAMPLES = 35_000
DEFAULT_LANGUAGE_MODEL = "google-bert/bert-base-cased"
DEFAULT_CHOICES = 25
DEFAULT_IS_A = "A [X] is a type of [Y]."
DEFAULT_MAX_LENGTH = 384
DEFAULT_DIMENSIONS = 128
DEFAULT_MEASURED_FACTS = 1000
DEFAULT_CAUSAL_MODEL = "distilbert/distilgpt2"
DEFAULT_ANSWER_TOKENS, DEFAULT_PERPLEXITY_TOKENS, DEFAULT_NEIGHBOURS = 20, 20_480, 1024
