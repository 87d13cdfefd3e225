"""Test agents and plugins with no key and no network. The store conformance suite is `dormio.testing.stores`."""

from dormio.testing.admission import assert_admitted, plugin
from dormio.testing.embedder import WordEmbedder
from dormio.testing.model import ScriptedModel, calls

__all__ = ["ScriptedModel", "WordEmbedder", "assert_admitted", "calls", "plugin"]
