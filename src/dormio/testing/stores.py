"""The conformance suite that every store passes. It needs the `testing` extra.

    class TestMyStore(StoreSuite):
        @pytest.fixture
        def connect(self, tmp_path):
            return lambda: MyStore(tmp_path / "data")

`connect` starts each test with no data. Every call of it gives a new handle on the same data, as another process
would have; the suite enters it with `async with`.

So that all stores rank alike, the suite also fixes what the protocol leaves open. BM25 has k1 = 1.2 and b = 0.75, and
a term in n of N passages weighs ln(1 + (N - n + 0.5) / (n + 0.5)). Equal scores go to the deeper scope, then the newer
record, then the earlier passage. A store never gets a query with `where`, which the kernel applies itself.
"""

import pytest

pytest.register_assert_rewrite(
    *(f"dormio.testing.stores_{part}" for part in ("erasure", "machine", "records", "search", "state"))
)

from dormio.testing.stores_erasure import ErasureSuite  # noqa: E402
from dormio.testing.stores_machine import IsolationSuite  # noqa: E402
from dormio.testing.stores_records import RecordsSuite  # noqa: E402
from dormio.testing.stores_search import SearchSuite  # noqa: E402
from dormio.testing.stores_state import StateSuite  # noqa: E402

__all__ = ["StoreSuite"]


@pytest.mark.asyncio
class StoreSuite(RecordsSuite, SearchSuite, StateSuite, ErasureSuite, IsolationSuite):
    """Subclass it under a name that pytest collects, and give it the fixture `connect`."""
