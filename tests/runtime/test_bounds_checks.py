"""NUMBA_BOUNDSCHECK=1 must reach all compiled code, or a pass with it would prove little."""

import os
import subprocess
import sys

PROGRAM = """
import numba, numpy as np
from clearwood.explain.shap.lanes import LANES, lanes_of
from clearwood.runtime.llvm.vectors import store
from clearwood.runtime.llvm.intrinsics import add_pair
from clearwood.runtime.kernel import subkernel

@subkernel
def write(way, array, index):
    if way == 0:
        array[index] = 1.0
    elif way == 1:
        add_pair(array, index, 1.0, 1.0)
    else:
        store(array, index, lanes_of(1.0))

@subkernel
def pass_on(way, array, index):
    write(way, array, index)

call = numba.njit(nogil=True, _nrt=False)(lambda way, array, index: pass_on(way, array, index))
for way, last in enumerate([LANES - 1, LANES - 2, 0]):
    for index in (last, last + 1):
        try:
            call(way, np.zeros(2 * LANES)[:LANES], index)
            print("passed")
        except IndexError:
            print("caught")
"""


def test_subkernels_and_vector_instructions_are_checked():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert printed.split() == ["passed", "caught"] * 3
