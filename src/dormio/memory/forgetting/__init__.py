"""Forgetting all of a thing, and nothing else.

`cascade` follows what was derived. `claims` says what a record states, `sources` cuts it from where it was said, and
`copies` from where it was repeated. `topics` finds what is stored on a topic, for `asking` (`forget_about`) and for
`requests` (a model's operation). All but `markers` are imported when needed, since most processes forget nothing.
"""
