"""The optimal tree: its search against pystreed's, and its test loss against CART's."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from accuracy import cross_validated, geometric_mean, splits_of
from suite import NOISE_FREE, problems
from timing import print_table, print_versions

import clearwood as cw

DEPTH = 3
N_CUTS = 10
LEAST_SECONDS = 0.2
RACED = ["diabetes", "credit-g", "vote", "segment", "splice", "wine-quality", "satellite"]
RACED += ["mushroom", "magic", "online-shoppers", "letter", "adult"]


def binned(X):
    """Each column's bins between quantiles. pystreed has no categories or gaps, so those become
    numbers."""
    columns = []
    for _, column in X.items():
        values = column.cat.codes if column.dtype == "category" else column.fillna(column.min() - 1)
        edges = np.quantile(values, np.arange(1, N_CUTS + 1) / (N_CUTS + 1), method="lower")
        columns.append(np.unique(np.unique(edges).searchsorted(values), return_inverse=True)[1])
    return np.column_stack(columns)


def cpu_seconds(job):
    """The least of several runs, if they are short."""
    times = []
    while sum(times) < LEAST_SECONDS:
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), result


def race(problem):
    """Cuts, each one's training errors and each one's seconds, on one thread."""
    from pystreed import STreeDClassifier

    bins, y = binned(problem.X), problem.y
    sides = np.column_stack([column > cut for column in bins.T for cut in range(column.max())])
    sides = sides.astype(np.int32)
    learner = cw.OptimalTree(max_depth=DEPTH, criterion="error", pruning="none", n_jobs=1)
    our_seconds, ours = cpu_seconds(lambda: cw.train(bins, y, learner, task="classification"))

    def fit_peer():
        peer = STreeDClassifier(max_depth=DEPTH, cost_complexity=0)  # A used one has a cache.
        peer.fit(sides, y)
        return peer

    their_seconds, peer = cpu_seconds(fit_peer)
    errors = [int((each != y).sum()) for each in (ours.predict(bins), peer.predict(sides))]
    return sides.shape[1], *errors, our_seconds, their_seconds


def search_times(suite, names):
    race(suite["car"])  # so that no table pays for compiling
    results = {name: race(suite[name]) for name in names}
    speeds = [theirs / ours for *_, ours, theirs in results.values()]
    rows = [
        [name, *map(str, counts), f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}"]
        for name, (*counts, ours, theirs) in results.items()
    ]
    header = ["", "cuts", "our errors", "theirs", "our seconds", "theirs", "speed"]
    print_table(f"Against pystreed at depth {DEPTH}", header, rows)
    print(f"Speed: geometric mean {geometric_mean(speeds):.1f}, worst {min(speeds):.1f}")


def contender(kind, **options):
    def fit(X, y, n_classes, threads):
        task = "classification" if n_classes else "regression"
        learner = kind(max_depth=DEPTH, n_jobs=threads, **options)
        model = cw.train(X, y, learner, features=list(X), task=task)
        return model.predict_proba if n_classes else model.predict, model.n_leaves

    return fit


def losses_at_equal_size(suite, names, threads):
    """Both have the same limit on depth, and choose their leaves by cross-validation."""
    rows = []
    ratios = []
    for name in names:
        given = suite[name], splits_of(suite[name], 3), threads, False
        ours, cart = (
            cross_validated(contender(each), *given) for each in (cw.OptimalTree, cw.CART)
        )
        ratios.append(ours.loss / cart.loss)
        figures = ours.loss, cart.loss, ratios[-1], ours.leaves, cart.leaves, ours.seconds
        rows.append([name, *(f"{each:.4g}" for each in figures)])
    header = ["", "optimal", "CART", "ratio", "leaves", "CART's", "seconds"]
    print_table(f"Log loss or RMSE at depth {DEPTH}", header, rows)
    is_large = np.array([len(suite[name].y) >= 2000 for name in names])
    for title, chosen in {"all": slice(None), "2,000 rows or more": is_large}.items():
        print(f"Geometric mean, {title}: {geometric_mean(np.array(ratios)[chosen]):.3f}")


def accuracies_at_equal_size(suite, names, threads):
    """The tree of fewest training errors against a greedy one, both grown to the full depth."""
    contenders = (
        contender(cw.OptimalTree, criterion="error", pruning="none"),
        contender(cw.CART, pruning="none"),
    )

    def accuracy(fit, problem):
        X, y, n_classes = problem
        hits = [
            fit(X.iloc[kept], y[kept], n_classes, threads)[0](X.iloc[held]).argmax(1) == y[held]
            for kept, held in splits_of(problem, 3)
        ]
        return np.concatenate(hits).mean()

    names = [name for name in names if suite[name].n_classes and suite[name].is_plain]
    found = np.array([[accuracy(each, suite[name]) for each in contenders] for name in names])
    rows = [[name, *map("{:.3f}".format, row)] for name, row in zip(names, found, strict=True)]
    rows.append(["mean", *map("{:.3f}".format, found.mean(axis=0))])
    print_table(f"Accuracy at depth {DEPTH}", ["", "optimal", "CART"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds bench/, raw/ and classic/")
    parser.add_argument("--only", choices=["search", "loss"])
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--threads", type=int, default=2, help="for the losses")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print_versions("clearwood", "numba", "pystreed")
    suite = problems(arguments.data)
    if arguments.only != "loss":
        search_times(suite, arguments.tables or RACED)
    if arguments.only != "search":
        noisy = [name for name in suite if name not in NOISE_FREE]
        losses_at_equal_size(suite, arguments.tables or noisy, arguments.threads)
        accuracies_at_equal_size(suite, arguments.tables or noisy, arguments.threads)
