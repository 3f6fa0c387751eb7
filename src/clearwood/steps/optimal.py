"""The wording of the search for an optimal tree."""

from collections.abc import Iterator

from clearwood.document import Block, Heading, Table, lines
from clearwood.errors import counted
from clearwood.steps.figures import only_if, significant
from clearwood.trees.trace import SizeSearch


def search_blocks(search: SizeSearch) -> Iterator[Block]:
    yield Heading(1, "Search")
    trees = "Every tree" if search.is_proven else "Not every tree"
    yield lines(
        f"{trees} of depth {search.depth} or less over {counted(search.n_cuts, 'cut')} is scored.",
        "The loss is that of the best tree of each size on the training rows, as a share of one "
        "leaf's.",
        f"The smallest tree with the least loss + {search.cp:g} * leaves is chosen.",
    )
    rows = [["leaves", "loss", "loss + cp * leaves", ""]]
    for n_leaves, loss in enumerate(search.losses.round(10).tolist(), 1):
        figures = significant(loss), significant(loss + search.cp * n_leaves)
        rows.append([str(n_leaves), *figures, only_if(n_leaves == search.n_leaves, "chosen")])
    yield Table(rows, ">>><")
