from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormio import InputError, Scope

ids = st.lists(st.sampled_from(["%", "25", "2F", "/", ":", "\0", "\ud800", "uD800", "a", "00"]), min_size=1).map(
    "".join
)


@given(ids | st.text(min_size=1))
def test_any_id_round_trips_and_stays_one_step(id):
    scope = Scope.of(org="acme").child("user", id)
    assert Scope(str(scope)).steps == (("org", "acme"), ("user", id))
    assert scope.lineage == ("org:acme", scope)


@given(ids, ids)
def test_different_ids_are_different_scopes(one, other):
    assert (Scope.of(user=one) == Scope.of(user=other)) == (one == other)


def test_ints_and_uuids_are_ids():
    assert Scope.of(org=7, user=UUID(int=1)) == "org:7/user:00000000-0000-0000-0000-000000000001"


def test_a_scope_covers_itself_and_what_is_below_it():
    acme = Scope("org:acme")
    assert [acme.covers(s) for s in ("org:acme", "org:acme/user:ana", "org:acme2", "org:ac")] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "path", ["", "ana", "user:", ":ana", "org:acme/", "org:a//user:b", "user:a\0", None, "u:" + "x" * 2000]
)
def test_a_malformed_scope_is_refused(path):
    with pytest.raises(InputError):
        Scope(path)
