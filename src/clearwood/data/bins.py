"""Coarse codes: each number's bin. A value is in the first bin whose upper edge is not below it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.data.codes import BYTE_CODES, Codes
from clearwood.data.dataset import Dataset
from clearwood.data.file_columns import FileColumn
from clearwood.data.midpoints import midpoints
from clearwood.data.schema import Kind
from clearwood.runtime.intrinsics import opaque
from clearwood.runtime.kernel import Floats, kernel, signed, unsigned
from clearwood.runtime.threads import map_on_threads

DEFAULT_BINS = 255  # with the code for a missing value, they fit a byte
_SAMPLED_ROWS_PER_BIN = 500
_CELLS_PER_BLOCK = 1 << 17  # a block of a row-major array stays in the cache for all its columns


def binned(
    datasets: Sequence[Dataset], max_bins: int, seed: int, n_threads: int, by_row: bool = False
) -> Codes:
    """Codes for the rows of all the datasets, one after another. The first decides the edges.
    A caller that reads them `by_row` gets no other copy of a streamed table's."""
    training, features = datasets[0], datasets[0].schema.features
    sample = sampled_rows(training.n_rows_in_all, max_bins, seed) - training.first_row
    sample = sample[(sample >= 0) & (sample < training.n_rows)]
    peers, weights = training.peers, None
    if training.is_weighted:
        weights = np.concatenate(peers.gather(training.weight[sample]))

    def edges_of(index: int) -> Floats:
        column = training.features[index]
        if features[index].kind is Kind.CATEGORY:
            return np.empty(0)
        values = column[:] if training.n_rows_in_all <= len(sample) else column[sample]
        return bin_edges(
            np.concatenate(peers.gather(values)), weights, max_bins, features[index].kind
        )

    is_streamed = isinstance(training.features[0], FileColumn)
    n_threads = 1 if is_streamed else n_threads  # a file is read in order, on polars' threads
    edges = list(map_on_threads(edges_of, range(len(features)), 1 if peers.size > 1 else n_threads))
    n_rows = sum(each.n_rows for each in datasets)
    codes = Codes.unfilled(training.schema, edges, n_rows, True, by_row and is_streamed)
    columns = [codes.of(index) for index in range(len(edges))]
    block = max(4096, _CELLS_PER_BLOCK // len(edges))

    edges = [_padded(each) for each in edges]

    def fill(job: tuple[Dataset, int, int]) -> None:
        dataset, offset, start = job
        values = np.empty(min(block, dataset.n_rows - start))
        found = np.empty(len(values), np.uint32)
        for index, column in enumerate(columns):
            values[:] = dataset.features[index][start : start + block]
            _find_codes(values, edges[index], codes.n_codes[index], found)
            column[offset + start : offset + start + len(found)] = found

    offsets = np.cumsum([0, *(each.n_rows for each in datasets)]).tolist()
    jobs = [
        (dataset, offset, start)
        for dataset, offset in zip(datasets, offsets, strict=False)
        for start in range(0, dataset.n_rows, block)
    ]
    list(map_on_threads(fill, jobs, n_threads))
    return codes


def sampled_rows(n_rows: int, max_bins: int, seed: int) -> NDArray[np.int64]:
    """Those that decide the edges: all, or one from each of many equal stretches."""
    size = _SAMPLED_ROWS_PER_BIN * max(max_bins, DEFAULT_BINS)
    if n_rows <= size:
        return np.arange(n_rows)
    places = (np.arange(size) + np.random.default_rng(seed).random(size)) * (n_rows / size)
    return places.astype(np.int64).clip(max=n_rows - 1)


def bin_edges(sample: NDArray[Any], weights: Floats | None, max_bins: int, kind: Kind) -> Floats:
    """A bin for each value if they fit, else bins of about equal weight. The last edge is inf."""
    values = np.add(sample, 0.0, dtype=np.float64)  # a copy, in which -0 has become 0
    if weights is None:
        values.sort()
    else:
        order = values.argsort()
        values, weights = values[order], weights[order]
    values = values[: values.searchsorted(np.nan)]
    half_bin = len(values) // max_bins // 2
    if weights is None and half_bin and (values[half_bin:] != values[:-half_bin]).all():
        ends = _even_ends(values, max_bins)
    else:
        ends = np.flatnonzero(values[1:] != values[:-1])  # of each run of equal values but the last
        if len(ends) >= max_bins:
            upto = np.cumsum(np.ones(len(values)) if weights is None else weights[: len(values)])
            ends = ends[_even_cuts(np.diff(upto[ends], prepend=0, append=upto[-1]), max_bins)]
    return np.append(midpoints(values[ends], values[ends + 1], kind), np.inf)


def _even_ends(values: Floats, max_bins: int) -> NDArray[np.intp]:
    """Where `_even_cuts` would cut if every run is short, found without listing the runs."""
    wanted = np.arange(1, max_bins) * (len(values) / max_bins)
    there = values[wanted.astype(np.intp)]
    starts, ends = values.searchsorted(there, "left"), values.searchsorted(there, "right")
    return np.unique(np.where((starts + ends) / 2 < wanted, ends, starts) - 1)


def _even_cuts(runs: Floats, max_bins: int) -> NDArray[np.intp]:
    """The runs after which to cut. A value that fills many bins' worth uses up only one."""
    heaviest = np.sort(np.partition(runs, -max_bins)[-max_bins:])[::-1]
    # A bin's share if the first 0, 1, 2, ... of these have bins of their own.
    shares = (runs.sum() - np.cumsum(heaviest) + heaviest) / np.arange(max_bins, 0, -1)
    runs = np.minimum(runs, shares[np.argmax(np.append(heaviest[:-1] <= shares[:-1], True))])
    middles = np.cumsum(runs) - runs / 2
    cuts = middles.searchsorted(np.arange(1, max_bins) * (runs.sum() / max_bins)) - 1
    return np.unique(cuts.clip(0, len(runs) - 2))


@kernel
def _find_codes(values: Floats, edges: Floats, missing: int, found: NDArray[np.uint32]) -> None:
    """With no edges, the values are categories' codes already. Else the edges are padded to a
    power of two, at least BYTE_CODES, so that a binary search needs no branch or bound."""
    for row in range(len(values)):
        value, code, step = values[row], 0, len(edges) >> 1
        while step >= BYTE_CODES:
            code += opaque(edges[unsigned(code + step - 1)] < value) * step
            step >>= 1
        if len(edges):
            for bit in range(7, -1, -1):
                code += opaque(edges[unsigned(code + (1 << bit) - 1)] < value) << bit
        else:
            code = signed(value)
        found[row] = code + (missing - code) * opaque(math.isnan(value))


def _padded(edges: Floats) -> Floats:
    length = max(BYTE_CODES, 1 << (len(edges) - 1).bit_length()) if len(edges) else 0
    return np.append(edges, np.full(length - len(edges), np.inf))
