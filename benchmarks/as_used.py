"""Speed as people use the library: default models, one row, real tables and every learner.

Each module in everyday/ lists its RACES. A ratio is the peer's cost over ours, on one thread
unless the work says otherwise.
"""

import argparse
import importlib
from pathlib import Path

from measuring import alone
from timing import print_table, print_versions

PARTS = sorted(path.stem for path in Path(__file__).parent.glob("everyday/*.py"))


def rows_for(race, data):
    def both(ours, theirs, form):
        return ", ".join("-" if each is None else format(each, form) for each in (ours, theirs))

    ours = alone(race.ours, data)
    for name, peer in race.peers.items():
        theirs = alone(peer, data)
        yield [
            race.work,
            name,
            f"{theirs.cost / ours.cost:.2f}",
            both(ours.cost, theirs.cost, ".3g"),
            both(ours.loss, theirs.loss, ".4g"),
            both(ours.megabytes, theirs.megabytes, ",.0f"),
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds bench/ and raw/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--matching", default="", help="run only the work whose title has this")
    arguments = parser.parse_args()
    print_versions("clearwood", "catboost", "lightgbm", "hessboost", "scikit-learn-intelex")
    for part in arguments.only:
        races = importlib.import_module(f"everyday.{part}").RACES
        chosen = [race for race in races if arguments.matching in race.work]
        rows = [row for race in chosen for row in rows_for(race, arguments.data)]
        header = ["work", "peer", "ratio", "cost: ours, theirs", "loss", "peak MB"]
        print_table(part, header, rows)
