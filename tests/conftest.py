import pytest

import clearwood as cw
from clearwood.cli.main import main

# Each learner with nothing in the way of splitting a tiny table.
UNPRUNED = {
    "id3": cw.ID3,
    "c45": lambda **options: cw.C45(pruning="none", min_samples_leaf=1, **options),
    "cart": lambda **options: cw.CART(pruning="none", **options),
}


@pytest.fixture(params=UNPRUNED)
def unpruned(request):
    return UNPRUNED[request.param]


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
