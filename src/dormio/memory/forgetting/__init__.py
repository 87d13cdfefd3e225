"""Forgetting all of a thing, and nothing else.

`cascade` follows what was derived. `claims` says what a record states, `sources` cuts it from where it was said, and
`copies` from where it was repeated. `topics` finds what a request in words means, and `requests` vets a model's.
"""

from dormio.memory.forgetting.wording import CUT

__all__ = ["CUT"]
