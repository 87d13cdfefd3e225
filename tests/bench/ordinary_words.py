"""Rebuild the English words and names that Dormio knows: python -m tests.bench.ordinary_words /usr/share/dict/scowl

The folder holds SCOWL's word lists, as Debian's `scowl` package installs them. Their copyright notices ship with the
result, in `src/dormio/text/words/ordinary.LICENSE`.
"""

import gzip
import sys
from pathlib import Path

import dormio.text


def listed(folder, kind, *sizes):
    paths = [folder / f"{spelling}-{kind}.{size}" for spelling in ("english", "american", "british") for size in sizes]
    words = (word for path in paths if path.exists() for word in path.read_text("latin-1").split())
    return {word.lower() for word in words if word.isascii() and word.isalpha()}


def main(folder):
    """A word that is also a name ("peter", "ivy") is left out, unless it is among the commonest ("hope", "best")."""
    names = listed(folder, "upper", 10, 35, 40, 50) | listed(folder, "proper-names", 35, 40, 50)
    words = listed(folder, "words", 10) | (listed(folder, "words", 20, 35, 40) - names)
    for name, each in {"ordinary": words, "known_names": names - words}.items():
        target = Path(dormio.text.__file__).with_name("words") / f"{name}.txt.gz"
        target.write_bytes(gzip.compress("\n".join(sorted(each)).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
