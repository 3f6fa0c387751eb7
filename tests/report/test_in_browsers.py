"""The report as it is used, in Chromium and Firefox: by mouse, keys and touch, and on paper."""

import re

import numpy as np
import polars as pl
import pypdfium2
import pytest
from browser import tabs_of

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
QUESTION = "How satisfied were you, all things considered, with the "
PRICE, DELIVERY = QUESTION + "price", QUESTION + "delivery"

# `box` is an element's place in the window, and `seen` whether a pointer could reach its middle.
HELPERS = """
const all = (selector) => [...document.querySelectorAll(selector)];
const one = (selector) => document.querySelector(selector);
const box = (element) => element.getBoundingClientRect().toJSON();
const middle = (element) => {
  const { x, y, width, height } = box(element);
  return [x + width / 2, y + height / 2];
};
const seen = (element) => element.contains(document.elementFromPoint(...middle(element)));
const nodes = () => all(".node").filter((node) => node.offsetParent);
const canUnfold = (node) => node.nextSibling?.ariaExpanded === "false" && seen(node);
const thickness = (edge) => parseFloat(getComputedStyle(edge).backgroundSize.split(" ")[1]);
const isStill = (top = scrollY) =>
  new Promise((done) => setTimeout(() => done(top === scrollY), 100));
const selected = () => one(".node[aria-pressed=true]");
"""
NEXT_FRAMES = (
    "return new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done())))"
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Long names that are alike, twelve classes, and a tree that is deep but opens whole."""
    rng = np.random.default_rng(0)
    price, delivery, noise = rng.random((3, 3000))
    shop = rng.choice(
        [f"The corner shop at the far end of the High Street, {each}" for each in "AB"], 3000
    )
    score = 6 * price**2 + 4 * delivery + np.char.endswith(shop, "A") + noise
    grade = [f"grade number {each:02.0f}" for each in score // 1]
    table = pl.DataFrame({PRICE: price, DELIVERY: delivery, "shop": shop, "grade": grade})
    path = tmp_path_factory.mktemp("report") / "report.html"
    cw.train(table, "grade", cw.CART(pruning="none", max_leaf_nodes=40)).report(table, path)
    return path


class Page:
    def __init__(self, tab, path, has_touch):
        self.tab = tab
        self.pointer = tab.swipe if has_touch else tab.drag
        tab.open(path)
        tab.run(
            "window.errors = []; addEventListener('error', (each) => errors.push(each.message))"
        )

    def __call__(self, expression):
        self.tab.run(NEXT_FRAMES)
        return self.tab.run(f"{HELPERS} return {expression}")

    def until(self, expression):
        """For what a browser does in its own time, such as scrolling by touch."""
        return any(self(expression) for _ in range(100))

    def click(self, element):
        assert self(f"seen({element})"), f"{element} is out of sight"
        self.pointer([self(f"middle({element})")])

    def button(self, name):
        self.click(f"one('#{name}')")

    def start_afresh(self):
        self("[one('#details .close')?.click(), one('#unfold-all').click(), scrollTo(0, 0)].length")
        return self


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tabs(request):
    with tabs_of(request.param) as new_tab:
        yield new_tab


class InOneTab:
    """The tests of a class share a tab, since a report takes seconds to open."""

    @pytest.fixture(scope="class")
    @classmethod
    def opened(cls, tabs, report):
        page = Page(tabs(*cls.FORM), report, has_touch=cls.FORM[2])
        page.at_first = page("[nodes().map(box), box(one('#viewport')), box(one('#scores'))]")
        return page

    @pytest.fixture
    def page(self, opened):
        yield opened.start_afresh()
        assert opened("errors") == []


class TestOnADesktop(InOneTab):
    FORM = (1366, 768, False)

    def test_it_opens_with_the_whole_tree_across_the_page(self, page):
        nodes, frame, scores = page.at_first
        assert len(nodes) == 79
        assert nodes[0]["bottom"] < 400 < scores["top"]
        assert 0.95 * frame["right"] < max(each["right"] for each in nodes) <= frame["right"]
        assert max(each["bottom"] for each in nodes) <= frame["bottom"]

    @pytest.mark.parametrize("distance", [-240, 240])
    def test_a_zoom_after_fit_keeps_the_point_under_the_pointer(self, page, distance):
        page.button("fit")
        before = page("box(nodes()[40])")
        point = round(before["x"]), round(before["y"])
        page.tab.pinch(point, distance)
        assert page.until(f"Math.abs(box(nodes()[40]).width / {before['width']} - 1) > 0.2")
        after = page("box(nodes()[40])")
        assert (after["x"], after["y"]) == pytest.approx(point, abs=2.5)

    def test_fold_all_leaves_a_legible_root_and_unfold_all_shows_every_node(self, page):
        page.button("fit")
        page.button("fold-all")
        assert page("nodes().map((node) => [seen(node), box(node).height > 50])") == [[True, True]]
        page.button("unfold-all")
        assert page("nodes().filter(seen).length") == 79

    def test_unfolded_children_come_into_sight(self, page):
        page.button("fold-all")
        for _ in range(5):
            page.button("zoom-in")
        for _ in range(4):
            parent = page("nodes().findLastIndex(canUnfold)")
            page(f"nodes()[{parent}].nextSibling.click()")
            assert page(f"nodes().slice({parent}, {parent} + 3).map(seen)") == [True] * 3

    def test_a_drag_moves_the_tree_and_selects_nothing(self, page):
        x, y = page("middle(nodes()[2])")
        page.tab.drag([(x + step, y) for step in range(0, 100, 20)])
        assert page("middle(nodes()[2])") == pytest.approx([x + 80, y], abs=2)
        assert page("selected()") is None
        page.click("nodes()[2]")
        assert page("selected() === nodes()[2]")

    def test_arrow_keys_move_between_nodes_and_the_path_is_marked(self, page):
        page.button("fold-all")
        page.click("nodes()[0]")
        paths = []
        for key in ["Right", "Down", "Right", "Down", "Up", "Left"]:
            page.tab.press(f"Arrow{key}")
            assert page("seen(selected()) && document.activeElement === selected()")
            paths.append(page("all('.on-path > .node').map((node) => nodes().indexOf(node))"))
            assert page("all('#details li').length") == len(paths[-1]) - 1
        assert paths == [[0, 1], [0, 2], [0, 2, 3], [0, 2, 4], [0, 2, 3], [0, 2]]
        edges = page("[one('.edge'), selected().previousSibling].map(thickness)")
        assert edges[1] > 2 * edges[0]

    def test_long_names_differ_and_are_whole_on_hover(self, page):
        page("one('#importance').scrollIntoView()")
        for chart in ("#importance figure", "#dependence"):
            ticks = page(
                f"[...one('{chart}').querySelectorAll('.ytick')].map((each) => each.textContent)"
            )
            names = [each for each in ticks if len(each) > 9]
            assert len(names) == len(set(names)) == 2
        page.tab.hover(page("middle(one('#importance .point'))"))
        assert page.until("one('.hovertext') !== null")
        words = page("all('.hovertext tspan').map((line) => line.textContent).join(' ')")
        assert words.startswith((PRICE, DELIVERY))

    def test_on_a4_nothing_is_cut_off_and_the_keys_keep_their_colours(self, page):
        sheets = list(pypdfium2.PdfDocument(page.tab.print_to_a4()))
        text = " ".join(" ".join(each.get_textpage().get_text_range() for each in sheets).split())
        assert "Zoom in" not in text
        first_sheet = "".join(sheets[0].get_textpage().get_text_range().split())
        assert len(re.findall(r"%·\d+rows", first_sheet)) == 40  # every leaf
        for sheet in sheets:
            letters = sheet.get_textpage()
            # Only digits are measured, since PDFium misplaces ligatures.
            places = range(letters.count_chars())
            digits = [at for at in places if letters.get_text_range(at, 1).isdigit()]
            rights = [letters.get_charbox(at)[2] for at in digits]
            assert max(rights, default=0) < sheet.get_width() - 25
        # The first sheet has no chart, so its colours are those of the tree's key.
        letters = sheets[0].get_textpage()
        left, bottom, _, top = letters.get_charbox(letters.search("grade number").get_next()[0])
        pixels = np.asarray(sheets[0].render(scale=2).to_pil().convert("RGB"))
        swatch = pixels[
            round(2 * (sheets[0].get_height() - (top + bottom) / 2)), round(2 * (left - 8))
        ]
        assert tuple(swatch) == pytest.approx((0, 114, 178), abs=3)
        # A chart that was cut off would have lost the last tick of its axis.
        assert "".join(text.split()).count("0.20.40.60.81") >= 4


class TestOnAPhone(InOneTab):
    FORM = (390, 760, True)

    def test_the_page_is_no_wider_than_the_screen_and_nodes_are_legible(self, page):
        assert page("innerWidth") == 390 >= page("document.documentElement.scrollWidth")
        assert all(each["height"] > 35 and each["right"] < 390 for each in page.at_first[0])

    @pytest.mark.parametrize("surface", ["#scores .nsewdrag", "#viewport"])
    def test_a_swipe_scrolls_the_page(self, page, surface):
        page(f"one('{surface}').scrollIntoView({{block: 'center'}})")
        axes = "one('#scores .chart').layout.yaxis.range"
        (x, y), top, limits = page(f"middle(one('{surface}'))"), page("scrollY"), page(axes)
        page.tab.swipe([(x + step / 10, y - step) for step in range(0, 120, 15)])
        assert page.until(f"scrollY > {top} + 50")
        assert (page(axes), page("selected()")) == (limits, None)
        assert page.until("isStill()")

    def test_a_sideways_swipe_moves_the_tree(self, page):
        x, y = page("middle(one('#viewport'))")
        left = page("box(nodes()[0]).x")
        page.tab.swipe([(x + step, y) for step in range(0, 120, 20)])
        assert page.until(f"box(nodes()[0]).x > {left} + 60")
        assert page("selected()") is None

    def test_a_tapped_nodes_panel_is_on_screen_and_its_numbers_are_whole(self, page):
        page.button("fold-all")
        assert page.until("nodes().length === 1")
        page.click("one('.toggle')")
        assert page.until("nodes().length === 3")
        page.click("nodes()[2]")
        assert page.until("selected() === nodes()[2]")
        assert (
            page("[selected(), one('#details h3'), one('#details .chosen')].map(seen)")
            == [True] * 3
        )
        broken = page(
            """all("#details td, td.number, #confusion td, .scores dt + dd").flatMap((cell) =>
                [...cell.textContent.matchAll(/[0-9][0-9.,]*/g)].filter((number) => {
                    const range = new Range();
                    range.setStart(cell.firstChild, number.index);
                    range.setEnd(cell.firstChild, number.index + number[0].length);
                    return range.getClientRects().length > 1;
                }))"""
        )
        assert broken == []

    def test_the_confusion_matrix_keeps_its_row_names(self, page):
        page("one('#confusion').scrollIntoView({block: 'center'})")
        page("one('.scrolls').scrollTo(999, 0)")
        assert page("one('.scrolls').scrollLeft") > 50
        assert all(page("all('#confusion th[scope=row], #confusion td:last-child').map(seen)"))
