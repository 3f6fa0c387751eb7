import signal

import pytest

import clearwood as cw
from clearwood.cli.main import main


@pytest.fixture(params=[cw.ID3, cw.C45, cw.CART], ids=lambda learner: learner.__name__)
def tree_learner(request):
    return request.param


@pytest.fixture(autouse=True, scope="session")
def _hears_ctrl_c():
    """A shell starts a background job deaf to it, and the tests of Ctrl-C would never end."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def command(capsys):
    """Runs the command in this process. Gives its status, output and remarks."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
