"""Short ways to write OpenAI-style conversations."""

import json
from itertools import count

from dormio_grounding import check

_ids = count()


def user(text):
    return [{"role": "user", "content": text}]


def system(text):
    return [{"role": "system", "content": text}]


def said(text):
    return [{"role": "assistant", "content": text}]


def ran(name, arguments, result, **extra):
    call_id = f"call{next(_ids)}"
    arguments, result = (each if isinstance(each, str) else json.dumps(each) for each in (arguments, result))
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result, **extra},
    ]


def offered(*names, **described):
    tools = dict.fromkeys(names, "") | described
    return [{"type": "function", "function": {"name": name, "description": text}} for name, text in tools.items()]


def flagged(reply, messages, kind="action", **options):
    """The text of each finding of this kind that the default threshold acts on."""
    return [f.text for f in check(reply, messages, **options) if f.kind == kind and f.confidence >= 0.8]
