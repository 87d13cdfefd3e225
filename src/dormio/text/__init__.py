"""Pure functions on text that the kernel and plugins share."""

from dormio.text.analyser import query_terms, terms
from dormio.text.dates import Period, find_dates
from dormio.text.encoding import text_stream
from dormio.text.spans import passages, sentences
from dormio.text.tokens import count_tokens, cut

__all__ = [
    "Period",
    "count_tokens",
    "cut",
    "find_dates",
    "passages",
    "query_terms",
    "sentences",
    "terms",
    "text_stream",
]
