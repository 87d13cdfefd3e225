"""Token counts that need no model's vocabulary."""

import re

# Each match is about one token of today's chat models: most of a Latin word, a few letters of another alphabet, up
# to three digits, a little punctuation, a run of layout, or any one other character.
_TOKEN = re.compile(
    r"[A-Z]?[a-z]{1,8}|'[a-z]{1,2}\b|[A-Z]{1,3}|[0-9]{1,3}|[\u0370-\u06ff]{1,2}|[!-/:-@\[-`{-~]{1,2}|\s{2,16}|[^ ]"
)
_WIDE = re.compile("[\U00010000-\U0010ffff]")
_MOST_COUNTED = 20_000
# Every turn counts the same prompt and history again. The key is not the text, which must not outlast an erasure.
_counted: dict[tuple[int, int], int] = {}


def count_tokens(text: str) -> int:
    """Estimate a text's tokens, erring a little on the high side."""
    if (count := _counted.get(key := (hash(text), len(text)))) is None:
        count = _TOKEN.subn("", text)[1] + (0 if text.isascii() else _WIDE.subn("", text)[1])
        if len(_counted) >= _MOST_COUNTED:
            _counted.clear()
        _counted[key] = count
    return max(count, -(-len(text) * 10 // 44))


def cut(text: str, max_tokens: int) -> str:
    """The text if it fits in `max_tokens`, or else as much of its start as fits, ending in an ellipsis."""
    most = max(max_tokens, 0) * 5
    if len(text) <= most and count_tokens(text) <= max_tokens:
        return text
    low, high = 0, min(len(text), most)
    while low < high:
        middle = (low + high + 1) // 2
        if count_tokens(text[:middle] + "…") <= max_tokens:
            low = middle
        else:
            high = middle - 1
    space = text.rfind(" ", max(0, low - 20), low + 1)
    kept = text[: space if space > 0 else low].rstrip()
    return kept + "…" if kept else ""
