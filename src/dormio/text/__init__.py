"""Pure functions on text that the kernel and plugins share."""

from dormio.text.analyser import query_terms, terms
from dormio.text.spans import passages, sentences
from dormio.text.tokens import count_tokens, cut

__all__ = ["count_tokens", "cut", "passages", "query_terms", "sentences", "terms"]
