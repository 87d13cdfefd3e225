"""Fits the heads that read a statement's vector: its traits, and what ends it. Run clauses.py first."""

import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import groupby
from unittest.mock import patch

import embedding
import numpy as np
from corpus import FOLDS, LIVES, WEIGHTS, fit, impersonal, messages, save_words, sequels, word_matrix
from needs import fit_map, save_matrices
from scipy import sparse
from scipy.special import expit
from tests.bench.lives import holds, steps_of

from dormio import Record
from dormio.text.wording import word_features
from dormio_person import changes
from dormio_person.statements import statements
from dormio_person.table import Item, Table
from dormio_person.traits import TRAINED_ON, Traits

VECTOR_SCALE = 2.5
"""Against the words, which are many more."""
MODES = {"learned": TRAINED_ON, "vectors": "other", "words": None}
START = datetime(2026, 1, 1, tzinfo=UTC)
LABELS = {"instruction": "I", "profile": "P", "safety": "S", "episode": "E"}
HOME, JOB = {"home", "live"}, {"job", "study"}


def cut_statements():
    """Each statement as Dormio cuts it, with its person, its message's number and the marks that it holds."""
    return [
        (message.person, number, message.text[start:end], message.marks_in(start, end))
        for number, message in enumerate([*messages(), *impersonal()])
        for start, end in statements(message.text)
    ]


def traits_of_marks(marks, marks_limits):
    """None stands for not labelled. Only some people have their limits marked, and only some spans have a topic."""
    labels, topics = {mark.label for mark in marks} - {"X"}, {mark.topic for mark in marks}
    sorts = {name: label in labels for name, label in LABELS.items()}
    vague = any(mark.label == "P" and mark.topic not in (*HOME, *JOB, "name") for mark in marks)
    return Traits(
        personal=bool(labels),
        change=any(mark.changes for mark in marks),
        home=bool(topics & HOME) or (None if vague else False),
        job=bool(topics & JOB) or (None if vague else False),
        limit="limit" in topics or (False if marks_limits or not labels & {"F", "S", "I"} else None),
        **sorts,
    )


def traits_of_sequel(label, change):
    sorts = {name: each == label for name, each in LABELS.items()}
    profile = None if label == "P" else False
    return Traits(personal=True, change=change, home=profile, job=profile, limit=None, **sorts)


def fit_traits(cut):
    """Returns the traits of the cut statements by models that never saw them: with vectors, and by words alone."""
    with_limits = {person for person, *_, marks in cut if any(mark.topic == "limit" for mark in marks)}
    rows = [(person, text, traits_of_marks(marks, person in with_limits)) for person, _, text, marks in cut]
    nothing, unlabelled = (Traits(*[each] * len(Traits._fields)) for each in (False, None))
    for number, row in enumerate(sequels()):
        rows.append((number, row.statement, traits_of_sequel(row.label, False)))
        rows.append((number, row.update, traits_of_sequel(row.label, True)))
        rows.append((number, row.addition, unlabelled._replace(personal=True, change=False)))
        rows.append((number, row.requests[0], nothing))
    groups, texts, labels = map(np.array, zip(*rows, strict=True))
    words, names = word_matrix([word_features(text) for text in texts])
    both = sparse.hstack([words, embedding.embed(texts.tolist()) * VECTOR_SCALE]).tocsr()
    unseen = {}
    for kind, matrix in (("beside_vector", both), ("alone", words)):
        models, columns = [], []
        for trait, column in zip(Traits._fields, labels.T, strict=True):
            model, odds = fit(f"{trait}, {kind}", matrix, column, groups, 2)
            models.append(model)
            columns.append(expit(odds[: len(cut)]))
        weights = np.array([model.coef_[0] for model in models]).T
        save_words(WEIGHTS / f"traits_{kind}.tsv.gz", names, weights[: len(names)], [m.intercept_[0] for m in models])
        if kind == "beside_vector":
            np.save(WEIGHTS / "traits.npy", (weights[len(names) :] * VECTOR_SCALE).astype(np.float16))
        unseen[kind] = [Traits(*row) for row in np.array(columns).T]
    return unseen


def by_person(cut):
    return [(person, list(indexes)) for person, indexes in groupby(range(len(cut)), lambda index: cut[index][0])]


def ended_by(cut):
    """The pairs of indexes (new, old) in which one statement ends another."""
    for _, indexes in by_person(cut):
        topics = {}
        for index in indexes:
            for mark in cut[index][3]:
                if mark.changes and topics.get(mark.topic) and cut[topics[mark.topic][0]][1] != cut[index][1]:
                    yield index, topics.pop(mark.topic)[0]
                if mark.topic:
                    topics.setdefault(mark.topic, []).append(index)


def histories(cut, traits):
    """A person, their (text, time, traits or None), and the places (new, old) that are changes, or unlabelled."""
    pairs, chance = set(ended_by(cut)), random.Random(0)
    topics = [{mark.topic for mark in marks if mark.topic} for *_, marks in cut]
    # Most of a real history changes nothing, so each person's is mixed with other people's remarks.
    others = [i for i, (*_, marks) in enumerate(cut) if not any(m.topic or m.label in "PIS" for m in marks)]
    for person, own in by_person(cut):
        if any(new in own for new, _ in pairs):
            mixed = list(own)
            for index in chance.sample(others, chance.choice((0, 30, 80))):
                mixed.insert(chance.randrange(len(mixed) + 1), index) if index not in own else None
            labels = {
                (later, earlier): True if (new, old) in pairs else None  # a later remark on the topic may end too
                for later, new in enumerate(mixed)
                for earlier, old in enumerate(mixed[:later])
                if topics[new] & topics[old] and any(mark.changes for mark in cut[new][3])
            }
            said = [(cut[i][2], START + timedelta(days=place), traits[i]) for place, i in enumerate(mixed)]
            yield person, said, labels
    for number, path in enumerate(LIVES):
        said = [(step, step["user"][slice(*span)]) for step in steps_of(path) for span in statements(step["user"])]
        labels = {
            (later, earlier): holds(new, change["new"]) or None
            for later, (step, new) in enumerate(said)
            for earlier, (_, old) in enumerate(said[:later])
            for change in step.get("changes", ())
            if holds(old, change["old"])
        }
        yield number, [(text, datetime.fromisoformat(step["at"]), None) for step, text in said], labels


def fit_ends(cut, fold=None):
    """The map from a piece of news to what it ends, without the people of one fold."""
    pairs = [(cut[new][0], cut[new][2], cut[old][2]) for new, old in ended_by(cut)]
    pairs += [(number, row.update, row.statement) for number, row in enumerate(sequels())]
    news, olds = zip(*((new, old) for person, new, old in pairs if person % FOLDS != fold), strict=True)
    pair = np.arange(len(news))
    sides = fit_map(embedding.embed(news), pair, embedding.embed(olds), pair)
    return dict(zip(("ends_in", "ends_out"), sides, strict=True))


def fit_changes(cut, unseen):
    save_matrices(fit_ends(cut))
    found, maps = {}, [fit_ends(cut, fold) for fold in range(FOLDS)]
    for mode, embedder in MODES.items():
        rows, total, read = [], 0, {}
        traits = unseen["beside_vector" if mode == "learned" else "alone"]
        for group, said, labels in histories(cut, traits):
            vectors = embedding.embed([text for text, *_ in said]) if embedder else [None] * len(said)
            items = []
            for (text, at, known), vector in zip(said, vectors, strict=True):
                item = read[text] = read.get(text) or Item.of(Record(text=text), vector, embedder)
                items.append(replace(item, record=Record(text=text, at=at), traits=known or item.traits))
            table, total = Table(items), total + sum(filter(None, labels.values()))
            for new, item in enumerate(items):
                if item.traits.change >= changes.NEWS and len(earlier := changes.earlier_rows(item, table)):
                    with patch("dormio_person.maps.matrix", maps[group % FOLDS].get):
                        features = changes.features(item, table, earlier)
                    for old, values in zip(earlier, np.array(np.broadcast_arrays(*features.values())).T, strict=True):
                        rows += [] if (label := labels.get((new, old), False)) is None else [(group, label, values)]
        groups, labels, matrix = map(np.array, zip(*rows, strict=True))
        model, odds = fit(f"ends an earlier one, {mode}", matrix, labels, groups, 1)
        for least in (0.03, 0.1, 0.3, 0.6, 0.85):
            right = labels[expit(odds) >= least]
            print(f"  from {least}: {right.sum() / total:.0%} found, {right.sum() / max(len(right), 1):.0%} right")
        found[mode] = coefficients(features, model)
    (WEIGHTS / "changes.json").write_text(json.dumps(found, indent=1) + "\n")


def coefficients(names, model):
    return {
        name: round(float(w), 3) for name, w in zip(["", *names], [*model.intercept_, *model.coef_[0]], strict=True)
    }


def main():
    cut = cut_statements()
    fit_changes(cut, fit_traits(cut))
    embedding.save()


if __name__ == "__main__":
    main()
