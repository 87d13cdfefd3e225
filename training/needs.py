"""Fits where a request's vector should be moved to, to lie near the statements that it needs."""

from unittest.mock import patch

import embedding
import numpy as np
from corpus import FOLDS, WEIGHTS, kinds, sequels
from scipy.special import softmax

from dormio_person import maps

RANK = 48
BATCH = 1536


def fit_map(sources, source_owners, targets, target_owners, decay=0.05, steps=40):
    """A correction to plain similarity, under which each source lies nearest to the targets of the same owner."""
    change, moment = np.zeros((2, sources.shape[1], sources.shape[1]), np.float32)
    chance = np.random.default_rng(0)
    for step in range(steps):
        rows = chance.permutation(len(sources))[:BATCH]
        batch, own = sources[rows], source_owners[rows, None] == target_owners
        shares = softmax(15 * (batch + batch @ change) @ targets.T, axis=1)
        shares -= own / own.sum(axis=1, keepdims=True, dtype=np.float32)
        moment = 0.9 * moment + batch.T @ (shares @ targets) * (15 / len(batch)) + decay * change
        change -= moment * (1 - step / steps)
    left, sizes, right = np.linalg.svd(change)
    return left[:, :RANK] * sizes[:RANK], right[:RANK]


def save_matrices(matrices):
    for name, weights in matrices.items():
        np.save(WEIGHTS / f"{name}.npy", weights if weights.dtype == np.int8 else weights.astype(np.float16))


def embedded(groups):
    """The vectors of all the groups' texts, and each one's group."""
    owners = [number for number, texts in enumerate(groups) for _ in texts]
    return embedding.embed([text for texts in groups for text in texts]), np.array(owners)


def fit_needs(pairs, groups):
    told, asked = zip(*pairs, *groups, strict=True)
    inward, outward = fit_map(*embedded(asked), *embedded(told))
    told, asked = (np.array([embedding.embed(group[side]).mean(axis=0) for group in groups]) for side in (0, 1))
    asked /= np.linalg.norm(asked, axis=1, keepdims=True)
    return {"needs_in": inward, "needs_out": outward, "kinds_asked": asked, "kinds_told": told - told.mean(axis=0)}


def among_ten(requests, owners, statements):
    scores = np.array(requests) @ statements.T
    return ((scores > scores[np.arange(len(scores)), owners, None]).sum(axis=1) < 10).mean()


def main():
    pairs = [([row.statement], row.requests) for row in sequels()]
    told, asked = zip(*pairs[::FOLDS], strict=True)
    (statements, _), (requests, owners) = embedded(told), embedded(asked)
    with patch.object(maps, "matrix", fit_needs([p for n, p in enumerate(pairs) if n % FOLDS], kinds()).get):
        plain, moved = (among_ten(each, owners, statements) for each in (requests, list(map(maps.needs, requests))))
    print(f"among the nearest 10 of {len(statements)}: {plain:.1%} by similarity, {moved:.1%} when moved")
    found = fit_needs(pairs, kinds())
    save_matrices(found | {n: (m * maps.BYTE_SCALE).round().astype(np.int8) for n, m in found.items() if "kinds" in n})
    embedding.save()


if __name__ == "__main__":
    main()
