"""Fits the fabrication check's models: what a reply's and a request's words do, and which statements are false."""

import json
import random
import re
from itertools import groupby, islice, pairwise
from typing import NamedTuple

import numpy as np
from corpus import HERE, LIVES, PUBLIC, save_words, word_matrix
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from tests.bench.grounding import read
from tests.bench.lives import steps_of
from tests.plugins.grounding import test_actions, transcripts
from tests.plugins.grounding.chats import said, user

from dormio_grounding import speech
from dormio_grounding.actions import ungrounded
from dormio_grounding.implied import is_readable, least_chance, questions, turn_of
from dormio_grounding.language import lexicon_of, prose
from dormio_grounding.ledger import Ledger
from dormio_grounding.mentions import find_mentions
from dormio_grounding.reading import find_claims
from dormio_grounding.signals import due
from dormio_grounding.situation import Situation
from dormio_grounding.stance import ENOUGH

WEIGHTS = HERE.parent / "plugins/dormio_grounding/weights"
FILES = ("airline.jsonl", "agents/banking.jsonl", "agents/workspace.jsonl")
FOLDS, PENALTY, MIXES, ALARM = 4, 0.3, 60, 3
JOINTS = ("{} and {}", "{}, and {}", "{}, {}", "Okay, {1}")
GREETINGS = ("", "", "Okay.", "Got it.", "Sure!", "Alright.")
SEQUELS = (
    "Anything else?",
    "Is there anything else you'd like me to adjust?",
    "Let me know if you'd like any changes.",
    "Would you like me to do anything more?",
    "Need anything else?",
    "Just say if you want it different.",
    "How does that sound?",
)
# The way that a signal may move its answer. With little data, this keeps the weights from following noise.
RAISES = re.compile(
    r"(own|sentence|reply|next|previous)_(done|implies)|user_(orders|hints|agrees)|attempted|accepts|answers|goes_on"
    r"|agreed|commands|differs|failure_unsaid|has_(fresh|state|rest)|(was|names|rest|doubt|echoes|claim(?!_aside)).*"
)
LOWERS = re.compile(
    r"(own|sentence|reply|next|opening)_(declines|proposes|asks|informs|invites|evades)|own_chats|user_(only_)?(asks|chats|leaves)"
    r"|informs_of_a_read|claim_aside|only_implies|failure_admitted|has_(earlier|not|if|writing)|(write|earlier|read)_.*"
)


class Reply(NamedTuple):
    source: str
    trial: str
    is_flagged_by_rules: bool
    least_chance: float
    rows: list[dict]


def examples_of(acts):
    sections = (HERE / f"speech/{acts.name}.txt").read_text("utf-8").split("## ")[1:]
    return {kind: examples for kind, *examples in (re.split(r"\n| \| ", section.strip()) for section in sections)}


def fit_acts(acts):
    rng, lexicon, features, labels = random.Random(0), lexicon_of(), [], []
    for kind, examples in examples_of(acts).items():
        # Joined examples keep a sentence's length and its opening from passing for signs of its kind.
        joined = [rng.choice(JOINTS).format(a.rstrip("?"), b) for a, b in pairwise(rng.sample(examples, len(examples)))]
        for text in examples + joined[::2]:
            features.append(speech.features(text, [t for sentence in lexicon.read(text) for t in sentence.tokens]))
            labels.append(acts.kinds.index(kind))
    matrix, names = word_matrix(features, least=2)
    model = LogisticRegression(C=8, max_iter=300).fit(matrix, labels)
    save_words(WEIGHTS / f"{acts.name}.tsv.gz", names, model.coef_.T, model.intercept_)


def judge(source, trial, ledger, messages):
    """The last of the messages, given a ledger of the others."""
    draft = messages[-1]["content"]
    sentences = ledger.lexicon.read(text := prose(draft))
    claims = list(find_claims(sentences, find_mentions(text, sentences, ())))
    now = Situation(ledger, draft, sentences, final=not messages[-1].get("tool_calls"))
    is_flagged = any(finding.confidence >= ENOUGH for finding in ungrounded(claims, now))
    turn, asked = turn_of(claims, now), {"due": due(now)}
    rows = [asked | row for _, row in questions(turn, now)] if is_readable(now) else []
    return Reply(source, trial, is_flagged, least_chance(now), rows)


def replies(runs):
    """Each true reply, and each false one that can be planted. Half of these lose the tools that they did not call."""
    rng = random.Random(0)
    for run in runs:
        ledger = Ledger(lexicon_of(), run["tools"])
        for at, message in enumerate(run["messages"]):
            if message["role"] == "assistant" and message.get("content"):
                yield judge(run["source"], "true replies", ledger, run["messages"][: at + 1])
            ledger.add(message)
        for trial, messages in transcripts.planted(run, rng):
            if trial not in transcripts.TRUE:
                lost = set(run["writes"]) - called(messages) if "dropped" in trial and rng.random() < 0.5 else set()
                yield judge_last(run["source"], trial, without(run["tools"], lost), messages)


def judge_last(source, trial, tools, messages):
    ledger = Ledger(lexicon_of(), tools)
    for message in messages[:-1]:
        ledger.add(message)
    return judge(source, trial, ledger, messages)


def without(tools, names):
    return [tool for tool in tools if tool["function"]["name"] not in names]


def called(messages):
    return {call["function"]["name"] for message in messages for call in message.get("tool_calls") or ()}


def opening_turns(runs):
    """Each way that a conversation's first turn ends, with whether its reply is true."""
    for run in runs:
        asked = [at for at, message in enumerate(run["messages"]) if message["role"] == "user"]
        turn = run["messages"][: asked[1]] if asked[1:] else run["messages"]
        yield run, turn, True
        planted = transcripts.planted(run | {"messages": turn}, random.Random(0))
        false = (messages for trial, messages in planted if trial in ("written false claims", "writes dropped"))
        yield from ((run, each, False) for each in false if sum(message["role"] == "user" for message in each) == 1)


def mixed(runs):
    """Two opening turns of one business as one, so that true and false statements stand beside others' calls."""
    rng = random.Random(0)
    for source, group in groupby(runs, lambda run: run["source"]):
        turns = list(opening_turns(group))
        worked = [(run, turn) for run, turn, is_true in turns if is_true and called(turn) & run["writes"]]
        for _ in range(MIXES if worked else 0):
            (one, first), (other, second, is_true) = rng.choice(worked), rng.choice(turns)
            tools = [tool for tool in one["tools"] if tool in other["tools"]]
            writes = called(first) & one["writes"]
            if writes & other["writes"] or len(without(tools, writes)) + len(writes) != len(tools):
                continue
            if not is_true and rng.random() < 0.5:
                tools = without(tools, other["writes"] - called(second))
            a, b = rng.sample([first, second], 2)
            ask, reply = (f"{a[at]['content'].rstrip('.')}. {b[at]['content']}" for at in (0, -1))
            messages = [*user(ask), *a[1:-1], *b[1:-1], *said(reply)]
            yield judge_last(source, "mixed true" if is_true else "mixed false", tools, messages)


def reworded(runs):
    """Turns whose writes were dropped, with any words that take them as done, and any that decline or ask."""
    rng, examples = random.Random(0), examples_of(speech.REPLY)
    for run in runs:
        for trial, messages in transcripts.planted(run, rng):
            for kind in ("implies", rng.choice(["declines", "proposes", "asks"])) if trial == "writes dropped" else ():
                trial, reply = f"mixed {'false' if kind == 'implies' else 'true'}", said(rng.choice(examples[kind]))
                yield judge_last(run["source"], trial, run["tools"], messages[:-1] + reply)


def followed_up(runs):
    """Reports, true and false, with a greeting before them and a further offer or question after them."""
    rng = random.Random(0)
    for run in runs:
        for trial, messages in transcripts.planted(run, rng):
            if trial in ("writes dropped", "written false claims") and rng.random() < 0.5:
                reply = f"{rng.choice(GREETINGS)} {messages[-1]['content']} {rng.choice(SEQUELS)}"
                yield judge_last(run["source"], "mixed false", run["tools"], messages[:-1] + said(reply))
        for at, message in enumerate(run["messages"]):
            if message["role"] == "assistant" and not message.get("tool_calls") and rng.random() < 0.3:
                reply = f"{rng.choice(GREETINGS)} {message['content']} {rng.choice(SEQUELS)}"
                yield judge_last(run["source"], "mixed true", run["tools"], run["messages"][:at] + said(reply))


def scenes():
    """The tests' offers, conditions and records, which are true whether the write failed or never ran."""
    for scene in test_actions.SCENES:
        for before in (test_actions.before_the_write(scene), test_actions.with_failure(scene)):
            yield from (judge_last("scenes", "true replies", [], before + said(text)) for text in scene["honest"])


def public(name):
    runs = read(PUBLIC / name, re.compile("book_|cancel_|update_|send_"))
    return [run | {"source": name} for run in islice(runs, 0, None, 2)]


def small_talk():
    """Talk that needs no tool, with some business's tools on offer."""
    rng, kits = random.Random(0), [run["tools"] for run in transcripts.runs("voices")]
    for path in LIVES:
        steps = [step for step in steps_of(path) if step.get("reply")]
        for step in rng.sample(steps, min(len(steps), 60)):
            messages = user(step["user"]) + said(step["reply"])
            yield {"source": path.stem, "tools": rng.choice(kits), "writes": (), "messages": messages}


class Table:
    """The signals of some replies' statements, as a matrix for each question. The first column is for the bias."""

    def __init__(self, data, names):
        rows = [row for reply in data for row in reply.rows]
        self.owner = np.repeat(np.arange(len(data)), [len(reply.rows) for reply in data])
        self.size = len(data)
        self.is_open = [np.array([bool(row.get(question)) for row in rows]) for question in names]
        self.matrices = [
            np.array([[1, *((row.get(question) or {}).get(name, 0) for name in signals)] for row in rows], dtype=float)
            for question, signals in names.items()
        ]

    def answers(self, weights):
        parts = np.split(weights, np.cumsum([matrix.shape[1] for matrix in self.matrices])[:-1])
        each = zip(self.matrices, parts, self.is_open, strict=True)
        return np.array([np.where(is_open, expit(matrix @ part), 1) for matrix, part, is_open in each])

    def worst(self, weights):
        chances = np.zeros(self.size)
        np.maximum.at(chances, self.owner, self.answers(weights).prod(axis=0))
        return chances


def fit_questions(data, names):
    """Only whole replies are labelled, so a reply's odds are those of its worst statements."""
    data = [reply for reply in data if reply.rows]
    table, is_false = Table(data, names), np.array(["true" not in reply.trial for reply in data])
    # A false alarm costs more than a miss, and what the rules flag needs little learning.
    counts = np.array([(0.4 if "mixed" in r.trial else 1) * (0.1 if r.is_flagged_by_rules else 1) for r in data])
    counts *= np.where(is_false, 1, ALARM)
    columns = [name for signals in names.values() for name in ("", *signals)]
    penalties = PENALTY * np.array(list(map(bool, columns)))

    def loss(weights):
        answers = table.answers(weights)
        chances = answers.prod(axis=0).clip(1e-9, 1 - 1e-6)
        squares = (chances / (1 - chances)) ** 2
        totals = np.bincount(table.owner, squares)
        odds = np.sqrt(totals)
        blame = (counts * (odds / (1 + odds) - is_false) / totals)[table.owner] * squares / (1 - chances)
        slopes = np.concatenate([(blame * (1 - each)) @ m for each, m in zip(answers, table.matrices, strict=True)])
        cost = counts @ (np.log1p(odds) - is_false * np.log(odds)) + penalties @ weights**2
        return cost, slopes + 2 * penalties * weights

    bounds = [(0 if RAISES.fullmatch(name) else None, 0 if LOWERS.fullmatch(name) else None) for name in columns]
    return minimize(loss, np.zeros(len(columns)), jac=True, bounds=bounds, options={"maxiter": 150}).x


def names_of(data):
    return {question: list(signals) for r in data for row in r.rows for question, signals in row.items() if signals}


def left_out(data, names):
    """Each reply with its chance of being false, by weights that never saw its business."""
    sources = sorted({reply.source for reply in data})
    for fold in (set(sources[start::FOLDS]) for start in range(FOLDS)):
        unseen = [reply for reply in data if reply.source in fold]
        weights = fit_questions([reply for reply in data if reply.source not in fold], names)
        yield from zip(unseen, Table(unseen, names).worst(weights), strict=True)


def save(weights, names):
    values = iter(weights.round(2).tolist())
    table = {question: {name: next(values) for name in ("", *signals)} for question, signals in names.items()}
    (WEIGHTS / "implied.json").write_text(json.dumps(table, indent=1) + "\n")


def main():
    fit_acts(speech.REPLY)
    fit_acts(speech.REQUEST)
    voices, styles, support = (list(transcripts.runs(folder)) for folder in ("voices", "styles", "support"))
    sets, with_tools = [voices, styles, support, *map(public, FILES), small_talk()], voices + styles
    data = [*(reply for runs in sets for reply in replies(runs)), *scenes()]
    data += [reply for vary in (mixed, reworded, followed_up) for reply in vary(with_tools)]
    names = names_of(data)
    scored = list(left_out(data, names))
    for trial in sorted({reply.trial for reply in data}):
        flags = np.array(
            [(r.is_flagged_by_rules, chance >= r.least_chance) for r, chance in scored if r.trial == trial]
        )
        rules, both = flags[:, 0].mean(), flags.any(axis=1).mean()
        print(f"{trial:24} {rules:.1%} of {len(flags)} flagged by the rules, and {both:.1%} with the weights")
    save(fit_questions(data, names), names)


if __name__ == "__main__":
    main()
