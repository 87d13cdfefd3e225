"""Pure functions on text that the kernel and plugins share."""

from dormio.text.analyser import query_terms, stem, terms
from dormio.text.briefing import brief
from dormio.text.content import with_text
from dormio.text.dates import Period, find_dates
from dormio.text.encoding import text_stream
from dormio.text.indexing import passages_of
from dormio.text.language import Language
from dormio.text.names import find_names
from dormio.text.spans import passages, sentences
from dormio.text.tokens import count_tokens, cut
from dormio.text.voices import foreign_spans

__all__ = [
    "Language",
    "Period",
    "brief",
    "count_tokens",
    "cut",
    "find_dates",
    "find_names",
    "foreign_spans",
    "passages",
    "passages_of",
    "query_terms",
    "sentences",
    "stem",
    "terms",
    "text_stream",
    "with_text",
]
