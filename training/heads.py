"""Fits the heads that read a statement's vector: its traits, what needs it, and what ends it. Run clauses.py first."""

import json
import random
from datetime import UTC, datetime, timedelta
from itertools import groupby

import embedding
import numpy as np
from corpus import FOLDS, LIVES, WEIGHTS, fit, impersonal, messages, save_words, sequels, word_matrix
from scipy import sparse
from scipy.special import expit, softmax
from tests.bench.lives import holds, steps_of

from dormio import Record
from dormio.text.wording import word_features
from dormio_person import changes
from dormio_person.statements import statements
from dormio_person.table import Item, Table
from dormio_person.traits import TRAINED_ON, Traits

VECTOR_SCALE = 2.5
"""Against the words, which are many more."""
RANK = 48
MODES = {"learned": TRAINED_ON, "vectors": "other", "words": None}
START = datetime(2026, 1, 1, tzinfo=UTC)
LABELS = {"instruction": "I", "profile": "P", "safety": "S", "episode": "E"}


def cut_statements():
    """Each statement as Dormio cuts it, with its person, its message's number and the marks that it holds."""
    return [
        (message.person, number, message.text[start:end], message.marks_in(start, end))
        for number, message in enumerate([*messages(), *impersonal()])
        for start, end in statements(message.text)
    ]


def traits_of_marks(marks):
    labels = {mark.label for mark in marks} - {"X"}
    sorts = {name: label in labels for name, label in LABELS.items()}
    return Traits(personal=bool(labels), change=any(mark.changes for mark in marks), **sorts)


def fit_traits(cut):
    """Returns the traits of the cut statements by models that never saw them: with vectors, and by words alone."""
    rows = [(person, text, traits_of_marks(marks)) for person, _, text, marks in cut]
    for number, row in enumerate(sequels()):
        sorts = {name: label == row.label for name, label in LABELS.items()}
        rows.append((number, row.statement, Traits(personal=True, change=False, **sorts)))
        rows.append((number, row.update, Traits(personal=True, change=True, **sorts)))
        rows.append((number, row.addition, Traits(True, None, None, None, None, False)))
        rows.append((number, row.requests[0], Traits(*[False] * 6)))
    groups, texts, labels = map(np.array, zip(*rows, strict=True))
    words, names = word_matrix([word_features(text) for text in texts])
    both = sparse.hstack([words, embedding.embed(texts.tolist()) * VECTOR_SCALE]).tocsr()
    unseen = {}
    for kind, matrix in (("beside_vector", both), ("alone", words)):
        models, columns = [], []
        for trait, column in zip(Traits._fields, labels.T, strict=True):
            known = np.array([label is not None for label in column])
            model, odds = fit(f"{trait}, {kind}", matrix[known], column[known].astype(bool), groups[known], 2)
            models.append(model)
            columns.append(expit(odds[: len(cut)]))
        weights = np.array([model.coef_[0] for model in models]).T
        save_words(WEIGHTS / f"traits_{kind}.tsv.gz", names, weights[: len(names)], [m.intercept_[0] for m in models])
        if kind == "beside_vector":
            np.save(WEIGHTS / "traits.npy", (weights[len(names) :] * VECTOR_SCALE).astype(np.float16))
        unseen[kind] = [Traits(*row) for row in np.array(columns).T]
    return unseen


def fit_map(sources, targets, owners, decay=0.07, steps=50):
    """A correction to plain similarity, under which each source lies nearest to its own target."""
    change, moment = np.zeros((2, sources.shape[1], sources.shape[1]), np.float32)
    for _ in range(steps):
        shares = softmax(15 * (sources + sources @ change) @ targets.T, axis=1)
        shares[np.arange(len(sources)), owners] -= 1
        moment = 0.9 * moment + sources.T @ (shares @ targets) * (15 / len(sources)) + decay * change
        change -= moment
    left, sizes, right = np.linalg.svd(change)
    return left[:, :RANK] * sizes[:RANK], right[:RANK]


def save_needs(rows):
    """Prints how often, for unseen rows, a request's statement is among the ten nearest."""

    def arrays(chosen):
        requests = embedding.embed([request for row in chosen for request in row.requests])
        return requests, embedding.embed([row.statement for row in chosen]), np.arange(len(requests)) // 2

    def among_ten(sources, targets, owners):
        scores = sources @ targets.T
        return ((scores > scores[np.arange(len(sources)), owners, None]).sum(axis=1) < 10).mean()

    inward, outward = fit_map(*arrays([row for number, row in enumerate(rows) if number % FOLDS]))
    sources, targets, owners = arrays(rows[::FOLDS])
    plain, moved = (among_ten(each, targets, owners) for each in (sources, sources + sources @ inward @ outward))
    print(f"needs: among the nearest 10 of {len(targets)}: {plain:.1%} by similarity, {moved:.1%} with the map")
    for side, weights in zip(("in", "out"), fit_map(*arrays(rows)), strict=True):
        np.save(WEIGHTS / f"needs_{side}.npy", weights.astype(np.float16))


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
    """Lists of (text, time, traits or None), each with the places (new, old) that are changes, or unlabelled."""
    pairs, chance = set(ended_by(cut)), random.Random(0)
    topics = [{mark.topic for mark in marks if mark.topic} for *_, marks in cut]
    # Most of a real history changes nothing, so each person's is mixed with other people's remarks.
    others = [i for i, (*_, marks) in enumerate(cut) if not any(m.topic or m.label in "PIS" for m in marks)]
    for _, own in by_person(cut):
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
            yield [(cut[i][2], START + timedelta(days=place), traits[i]) for place, i in enumerate(mixed)], labels
    for path in LIVES:
        said = [(step, step["user"][slice(*span)]) for step in steps_of(path) for span in statements(step["user"])]
        labels = {
            (later, earlier): holds(new, change["new"]) or None
            for later, (step, new) in enumerate(said)
            for earlier, (_, old) in enumerate(said[:later])
            for change in step.get("changes", ())
            if holds(old, change["old"])
        }
        yield [(text, datetime.fromisoformat(step["at"]), None) for step, text in said], labels


def fit_changes(cut, unseen):
    found = {}
    for mode, embedder in MODES.items():
        rows, total = [], 0
        traits = unseen["beside_vector" if mode == "learned" else "alone"]
        for group, (said, labels) in enumerate(histories(cut, traits)):
            vectors = embedding.embed([text for text, *_ in said]) if embedder else [None] * len(said)
            items = []
            for (text, at, known), vector in zip(said, vectors, strict=True):
                items.append(Item.of(Record(text=text, at=at), vector, embedder))
                items[-1].traits = known or items[-1].traits
            table, total = Table(items), total + sum(filter(None, labels.values()))
            for new, item in enumerate(items):
                if item.traits.change >= changes.NEWS and len(earlier := changes.earlier_rows(item, table)):
                    features = changes.features(item, table, earlier)
                    for old, values in zip(earlier, np.array(list(features.values())).T, strict=True):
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
    save_needs(sequels())
    fit_changes(cut, fit_traits(cut))
    embedding.save()


if __name__ == "__main__":
    main()
