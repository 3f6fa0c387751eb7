"""What the report says in a browser, which logs nothing and fetches nothing."""

import numpy as np
import pytest
from browser import chromium
from shared_data import EXAMPLES

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and afterwards checks that it logged nothing and fetched nothing."""
    path, page = tmp_path / "report.html", browser.new_page(offline=True)
    troubles, requests = [], []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(model, table, **options):
        model.report(table, path, **options)
        page.goto(path.as_uri())
        assert page.locator(".chart:has(.main-svg)").count() == page.locator(".chart").count() > 0
        return page

    yield open_report
    page.close()
    assert troubles == []
    assert requests == [path.as_uri()]


def test_clicking_folding_and_zooming(opened):
    table = EXAMPLES / "watermelon2.csv"
    page = opened(cw.train(table, "好瓜", cw.ID3()), table)
    assert "These are the training rows" in page.locator(".verdict").inner_text()

    node = page.locator(".node", has_text="根蒂")
    node.click()
    assert page.locator("#details li").all_inner_texts() == ["纹理 = 清晰"]
    rows = [text.split("\t") for text in page.locator("#details tr").all_inner_texts()[1:]]
    assert [(row[0], row[2]) for row in rows] == [
        *[(name, "0.458") for name in ("根蒂", "脐部", "触感")],
        ("敲声", "0.331"),
        ("色泽", "0.043"),
    ]
    assert page.locator("#details .chosen td").first.inner_text() == "根蒂"

    visible = page.locator(".node:visible")
    page.click("#unfold-all")
    assert visible.count() == 14
    node.locator("+ .toggle").click()
    assert visible.count() == 6
    page.click("#fold-all")
    assert visible.count() == 1
    width = visible.bounding_box()["width"]
    page.click("#zoom-in")
    assert visible.bounding_box()["width"] == pytest.approx(1.25 * width, rel=0.05)
    page.click("#unfold-all")
    assert visible.count() == 14


def test_users_text_stays_text(opened):
    names = ["<script>", 'R&D "x"', "</script><!--", "<b>&amp;</b>", "{{ 7 * 7 }}", "%{x}$a$"]
    rng = np.random.default_rng(0)
    table = {name: rng.choice(names, 300) for name in names[:4]}
    target = "<img src=x onerror=alert(1)>"
    table[target] = np.where(table[names[0]] == names[1], table[names[1]], table[names[2]])
    page = opened(cw.train(table, target, cw.ID3()), table, table_name=names[3])

    assert page.title() == page.locator("h1").inner_text() == f"ID3 for {target}"
    assert sorted(page.locator("#confusion th[scope=row]").all_inner_texts()) == sorted(names)
    assert set(page.locator("#importance .ytick").all_text_contents()) == set(names[:4])
    assert set(page.locator("#dependence .ytick").all_text_contents()) == set(names)
    assert set(page.locator("#dependence .key bdi").all_text_contents()) == set(names)
    assert set(page.locator(".edge bdi").all_text_contents()) == set(names)
    page.locator(".node:visible").nth(1).click()
    assert page.locator("#details li").inner_text().startswith("</script><!-- = ")
    page.locator("#dependence .nsewdrag").first.hover()
    assert page.locator("img, b").count() == 0
