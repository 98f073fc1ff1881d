import json
from dataclasses import dataclass

import pytest

from se3flow_ros.cli.main import main


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def se3flow(capsys):
    """Runs the command line; a dict stands for its options and their values."""

    def run(*arguments):
        words = []
        for argument in arguments:
            words += sum(argument.items(), ()) if isinstance(argument, dict) else [argument]
        return Run(main([str(word) for word in words]), *capsys.readouterr())

    return run
