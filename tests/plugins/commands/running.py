"""The `dormio` command, run in this process."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from dormio.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def dormio(*arguments, stdin=""):
    with (
        patch.dict("os.environ", DORMIO_EMBEDDER="off"),
        patch.multiple(sys, argv=["dormio", *arguments], stdin=io.TextIOWrapper(io.BytesIO(stdin.encode()))),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as exit,
    ):
        main()
    return Result(exit.value.code, out.getvalue(), err.getvalue())
