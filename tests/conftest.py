import pytest

import clearwood as cw
from clearwood.cli.main import main


@pytest.fixture(params=[cw.ID3, cw.C45, cw.CART], ids=lambda learner: learner.__name__)
def tree_learner(request):
    return request.param


@pytest.fixture
def command(capsys):
    """Runs the command in this process. Gives its status, output and remarks."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
