"""Reads the model-written, model-labelled training data, and fits and saves word models."""

import gzip
import json
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from dormio.text.wording import feature_value

HERE = Path(__file__).parent
WEIGHTS = HERE.parent / "plugins/dormio_person/weights"
LIVES = sorted(HERE.parent.glob("tests/bench/lives/tuning/*.jsonl"))
PUBLIC = Path(os.environ.get("DORMIO_TRAINING_DATA", HERE.parent.parent / "shared/data"))
FOLDS = 3
_FIRST_PERSON = re.compile(r"\b(?:I|my|me|we|our)\b", re.IGNORECASE)
_MARK = re.compile(r"\{([A-Z])(?: ([^|!]+)(!)?)?\|([^}]*)\}")


class Mark(NamedTuple):
    start: int
    end: int
    label: str
    topic: str | None
    changes: bool


class Message(NamedTuple):
    person: int
    text: str
    marks: list[Mark]

    def marks_in(self, start, end):
        least = min(8, (end - start) / 2)
        return [mark for mark in self.marks if min(end, mark.end) - max(start, mark.start) >= least]


class Sequel(NamedTuple):
    label: str
    statement: str
    requests: list[str]
    update: str
    addition: str


def messages():
    found, person = [], 0
    for path in sorted(HERE.glob("statements/*.txt")):
        for line in filter(None, map(str.strip, path.read_text("utf-8").splitlines())):
            if line.startswith("##"):
                person += 1
            else:
                found.append(Message(person, *_unmarked(line.replace("\\n", "\n"))))
    return found


def impersonal():
    """Real-looking chatter, from LongMemEval's chats that open with a question about the world and not the asker.

    No one has labelled these, and a few do tell of the person. The chats that the benchmarks mix in are left out.
    """
    chats = {}
    for path in sorted(PUBLIC.glob("longmemeval/*.json.gz")):
        for message in json.loads(gzip.decompress(path.read_bytes()))["messages"]:
            if message["role"] == "user":
                chats.setdefault((path.name, message["conversation"]), []).append(message["content"])
    measured = {chat[0]["content"][:80] for chat in json.loads((PUBLIC / "lives/filler.json").read_text())}
    asking = {
        chat[0]: chat[1:]
        for chat in chats.values()
        if chat[0].endswith("?") and chat[0][:80] not in measured and not _FIRST_PERSON.search(chat[0])
    }
    return [Message(n, text, []) for n, chat in enumerate(asking.values()) for text in chat if len(text) < 400]


def run_together(data):
    """People's own messages joined into long ones, or length alone would pass for a sign of pasted text."""
    for start in range(0, len(data) - 4, 9):
        parts, text, marks = data[start : start + 3 + start % 3], "", []
        if not any(mark.label == "X" for part in parts for mark in part.marks):
            for part in parts:
                marks += [m._replace(start=m.start + len(text), end=m.end + len(text)) for m in part.marks]
                text += part.text + (" " if part.text[-1] in ".?!" else ". ")
            yield Message(parts[0].person, text.strip(), marks)


def _unmarked(line):
    text, marks, reached = "", [], 0
    for mark in _MARK.finditer(line):
        text += line[reached : mark.start()]
        marks.append(Mark(len(text), len(text) + len(mark[4]), mark[1], mark[2], bool(mark[3])))
        text, reached = text + mark[4], mark.end()
    return text + line[reached:], marks


def sequels():
    lines = (line for path in sorted(HERE.glob("sequels/*.txt")) for line in path.read_text("utf-8").splitlines())
    rows = (line.split(" | ") for line in lines if line.count(" | ") == 4)
    return [Sequel(first[0], first[2:], requests, update, addition) for first, *requests, update, addition in rows]


def kinds():
    """For each kind of lasting fact, some statements of it and some requests that need it."""
    lines = (line for path in sorted(HERE.glob("needs/*.txt")) for line in path.read_text("utf-8").splitlines())
    return [[side.split(" | ") for side in line.split(" || ")] for line in lines if line]


def word_matrix(feature_sets, least=3):
    """A row for each set, over the features that at least `least` sets have; and those features."""
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform([dict.fromkeys(each, feature_value(len(each))) for each in feature_sets])
    common = np.flatnonzero(np.asarray((matrix > 0).sum(axis=0))[0] >= least)
    matrix = matrix[:, common].tocsr()
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix, [vectorizer.feature_names_[index] for index in common]


def fit(name, matrix, labels, groups, strength):
    """A model of all the rows, and each row's log-odds by one that never saw its group. A label may be None."""
    known, labels = np.array([label is not None for label in labels]), np.array([bool(label) for label in labels])

    def model(rows):
        return LogisticRegression(C=strength, max_iter=2000).fit(matrix[rows & known], labels[rows & known])

    folds, unseen = np.array(groups) % FOLDS, np.zeros(len(labels))
    for fold in range(FOLDS):
        unseen[folds == fold] = model(folds != fold).decision_function(matrix[folds == fold])
    area, precision = (score(labels[known], unseen[known]) for score in (roc_auc_score, average_precision_score))
    print(f"{name:32} AUC {area:.3f}, average precision {precision:.3f} ({labels.sum()} of {known.sum()})")
    return model(known), unseen


def save_words(path, features, weights, biases):
    """`weights` has a row for each feature."""
    rows = [("", biases), *((f, row) for f, row in zip(features, weights, strict=True) if abs(row).max() >= 0.03)]
    lines = ("\t".join([feature.replace("\n", "\\n"), *(f"{each:.2f}" for each in row)]) for feature, row in rows)
    path.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))
