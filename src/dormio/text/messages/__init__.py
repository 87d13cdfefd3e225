"""The one reader of chat messages: any known shape becomes plain OpenAI-style dicts, and the rest is refused."""

from dormio.text.messages.conversations import Transcript, listed_messages, read_transcript
from dormio.text.messages.fields import first, folded, keyword, role_of
from dormio.text.messages.parts import words_of
from dormio.text.messages.reader import CONTENT_FIELDS, ROLE_FIELDS, read_message, read_messages

__all__ = [
    "CONTENT_FIELDS",
    "ROLE_FIELDS",
    "Transcript",
    "first",
    "folded",
    "keyword",
    "listed_messages",
    "read_message",
    "read_messages",
    "read_transcript",
    "role_of",
    "words_of",
]
