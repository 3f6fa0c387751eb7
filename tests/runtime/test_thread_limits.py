"""The default number of threads follows the limits that the caller has set."""

import os
import subprocess
import sys

import joblib
import pytest
from threadpoolctl import threadpool_limits

from clearwood.runtime.threads import thread_count

LARGE = 10**9
CPUS = joblib.cpu_count()
pytestmark = pytest.mark.skipif(CPUS < 2, reason="one CPU leaves nothing to limit")


@pytest.fixture(autouse=True)
def _no_limits(monkeypatch):
    """A Dask cluster of an earlier test leaves these set."""
    for name in [name for name in os.environ if name.endswith(("_NUM_THREADS", "_THRESHOLD_"))]:
        monkeypatch.delenv(name)


def printed(code, **variables):
    start = "from clearwood.runtime.threads import thread_count\n"
    command = [sys.executable, "-c", start + code]
    return subprocess.check_output(command, env=os.environ | variables, text=True).split()


def test_threadpool_limits_hold_while_they_last():
    code = """
import numpy
from threadpoolctl import threadpool_limits
with threadpool_limits(1):
    print(*(thread_count(n_jobs, 10**9) for n_jobs in (None, 3, -1)))
print(thread_count(None, 10**9))
"""
    assert printed(code) == ["1", "3", str(CPUS), str(CPUS)]


def test_serial_blas_limits_nothing_else_and_ends_with_its_last_user():
    code = """
import numpy
from threadpoolctl import threadpool_info
from clearwood.runtime.threads import serial_blas
sizes = lambda: max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
before = sizes()
with serial_blas:
    with serial_blas:
        pass
    print(sizes(), thread_count(None, 10**9))
print(sizes() == before)
"""
    assert printed(code) == ["1", str(CPUS), "True"]


def test_a_limit_adds_no_threads():
    with threadpool_limits(CPUS + 5):
        assert thread_count(None, LARGE) == CPUS


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"OMP_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "1,4"}, 1),
        ({"OMP_NUM_THREADS": "999"}, CPUS),
        ({"OMP_NUM_THREADS": ""}, CPUS),
        ({"OPENBLAS_NUM_THREADS": "1"}, CPUS),
    ],
)
def test_the_environment(variables, expected):
    code = "import numpy; print(thread_count(None, 10**9), thread_count(3, 10**9))"
    assert printed(code, **variables) == [str(expected), "3"]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblibs_workers_share_the_cpus(backend):
    jobs = [joblib.delayed(thread_count)(n_jobs, LARGE) for n_jobs in (None, 3)]
    assert joblib.Parallel(CPUS, backend=backend)(jobs) == [1, 3]


def test_joblib_without_workers_is_no_limit():
    code = """
from joblib import Parallel, delayed
print(*Parallel(1)([delayed(thread_count)(None, 10**9)]))
"""
    assert printed(code) == [str(CPUS)]


def test_dasks_limit_holds_in_its_workers_and_not_in_the_client():
    code = """
from distributed import Client
with Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
    import sklearn.ensemble
    print(client.submit(thread_count, None, 10**9).result(), thread_count(None, 10**9))
"""
    assert printed(code) == ["1", str(CPUS)]
