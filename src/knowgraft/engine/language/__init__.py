"""The one text scorer, for masked, causal and encoder-decoder models. Importing it loads torch."""

from knowgraft.engine.language.model import Floats, LanguageModel, Part
from knowgraft.engine.language.reader import TextReader
from knowgraft.engine.tokens import Encoded

__all__ = ["Encoded", "Floats", "LanguageModel", "Part", "TextReader"]
