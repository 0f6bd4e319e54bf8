import io
import json
import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from dedrift.cli import run

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["DEDRIFT_DEBUG"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def dedrift(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty directory. `code=None` accepts any exit."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            exit_code = run([str(argument) for argument in arguments])
        result = Result(exit_code, out.getvalue(), err.getvalue())
        assert code is None or exit_code == code, result
        return result

    return invoke


@pytest.fixture(scope="session")
def data():
    """Public data sets, which are not part of the project."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return DATA
