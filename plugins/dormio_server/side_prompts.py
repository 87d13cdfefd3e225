"""A chat UI also asks its model for titles, tags and follow-up questions. Those are not the user's words."""

import re
import tomllib
import uuid
from collections.abc import Iterable
from importlib.resources import files

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from dormio import ConfigError, ModelCall, Reply, events
from dormio_server.call import Call
from dormio_server.client_turn import ClientTurn
from dormio_server.streams import Events

EDGE = 400
"""How many characters at either end of a message may hold the request for a title."""

_PATTERNS = tomllib.loads(files(__package__).joinpath("side_prompts.toml").read_text("utf-8"))
_TITLE, _TRANSCRIPT, _WRAPPED = (
    re.compile("|".join(_PATTERNS[name]), re.IGNORECASE) for name in ("titles", "transcripts", "wrapped")
)


def is_side_prompt(turn: ClientTurn, more: Iterable[re.Pattern[str]]) -> bool:
    if turn.tools or turn.steps:
        return False
    text = turn.question.text
    places = (text[:EDGE], text[-EDGE:], turn.system if len(turn.system) <= EDGE else "")
    is_own = any(pattern.search(text) or pattern.search(turn.system) for pattern in more)
    return is_own or bool(_TRANSCRIPT.search(text)) or any(map(_TITLE.search, places))


def is_wrapped(turn: ClientTurn) -> bool:
    """Whether the question holds documents or a transcript, which would pass for the user's word if it were stored."""
    return bool(_WRAPPED.search(turn.question.text))


async def answer_plainly(call: Call, turn: ClientTurn) -> Events:
    """One call to the model, with no memory, no tools and no reminders. Nothing is stored."""
    if (model := call.host.model(call.scope)) is None:
        raise ConfigError('no chat model is set; give one as model = "provider:name" or DORMIO_MODEL')
    messages: list[BaseMessage] = [SystemMessage(turn.system)] if turn.system else []
    spoken = (record for record in (*turn.history, turn.question) if record.source != "tool" and record.text)
    messages += [(HumanMessage if record.source == "user" else AIMessage)(record.text) for record in spoken]
    asked = ModelCall(model, messages, call.scope, "side_prompt", options=turn.options)
    answer, run = await call.host.call_model(asked), uuid.uuid4().hex[:16]
    usage = asked.usage(answer) or events.Usage("", "", 0, 0)
    reply = Reply(str(answer.text), "done", "", run, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
    yield events.Text(reply.text, scope=call.scope, run=run)
    yield events.Done(reply, scope=call.scope, run=run)
