"""Fits the two models that read a message's clauses: whose word each is, and whether it tells of the person."""

import numpy as np
from corpus import (
    HERE,
    LIVES,
    WEIGHTS,
    Mark,
    Message,
    fit,
    impersonal,
    messages,
    run_together,
    save_words,
    sequels,
    word_matrix,
)
from tests.bench.lives import steps_of

from dormio.text.voices import FOREIGN, quoted_spans, voice_features
from dormio.text.wording import clauses
from dormio_person.statements import TELLS, clause_features


def with_sequels(data):
    for number, row in enumerate(sequels()):
        told = [Message(number, text, [Mark(0, len(text), "F", None, False)]) for text in (row.statement, row.update)]
        data = [*data, *told, Message(number, row.requests[0], [])]
    return data


def said_plainly(data):
    """Pasted words as if the user had typed them alone, so that a model cannot learn them by their content."""
    for message in data:
        for mark in message.marks:
            lead_in, text = message.text[: mark.start].rstrip(" \"'“‘"), message.text[mark.start : mark.end]
            if (
                mark.label == "X"
                and lead_in.endswith((":", "\n"))
                and "\n" not in text
                and text[:2].lower() in ("i ", "i'", "my")
            ):
                yield Message(message.person, text, [])


def filed_in_lives():
    """The messages of the tuning lives from which a model filed something, which are therefore the user's own."""
    for number, path in enumerate(LIVES):
        yield from (Message(number, step["user"], []) for step in steps_of(path) if step.get("ops"))


def train(name, path, rows, threshold, strength):
    features, labels, groups = zip(*rows, strict=True)
    matrix, names = word_matrix(features)
    model, unseen = fit(name, matrix, labels, groups, strength)
    chosen, labels = unseen > np.log(threshold / (1 - threshold)), np.array(labels)
    print(
        f"  at {threshold}: {chosen[labels].mean():.1%} of them found, and {chosen[~labels].mean():.1%} of the others"
    )
    save_words(path, names, model.coef_.T, model.intercept_)


def labels_of(message, clause):
    return {mark.label for mark in message.marks_in(clause.start, clause.end)}


def main():
    data = messages()
    voices = [
        (voice_features(each.text, clause, quoted_spans(each.text)), "X" in labels, each.person)
        for each in with_sequels([*data, *said_plainly(data), *run_together(data), *filed_in_lives()])
        for clause in clauses(each.text)
        # What becomes of a request's clauses does not matter, unless they are all that there is.
        if (labels := labels_of(each, clause)) or not each.marks
    ]
    train("not the user's word", HERE.parent / "src/dormio/text/words/voices.tsv.gz", voices, FOREIGN, strength=8)
    telling = [
        (clause_features(each.text, clause), bool(labels), each.person)
        for each in with_sequels([*data, *impersonal()])
        for clause in clauses(each.text)
        if "X" not in (labels := labels_of(each, clause))
    ]
    train("tells of the person", WEIGHTS / "clauses.tsv.gz", telling, TELLS, strength=3)


if __name__ == "__main__":
    main()
