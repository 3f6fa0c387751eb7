"use strict";
// Nested boxes, which the style sheet lays out. Users' text only ever becomes text nodes.
(() => {
  const MOST_AT_FIRST = 24;
  const LEAST_ZOOM = 0.05, LEGIBLE_ZOOM = 0.75, MOST_ZOOM = 3, ZOOM_STEP = 1.25;
  const byId = (id) => document.getElementById(id);
  const { cards, details } = JSON.parse(byId("tree-data").textContent);
  const viewport = byId("viewport"), canvas = byId("canvas");

  function make(tag, className, ...children) {
    const element = Object.assign(document.createElement(tag), { className });
    element.append(...children);
    return element;
  }

  function makeBox(card, position) {
    const bar = make("span", "bar", ...card.bar.map(([start, stop, background]) => {
      const part = make("span", "");
      const [left, width] = [`${100 * start}%`, `${100 * (stop - start)}%`];
      Object.assign(part.style, { left, width, background });
      return part;
    }));
    const lines = card.lines.map((line) => make("span", "", line));
    const box = make("button", "node", make("strong", "", card.title), ...lines, bar);
    box.classList.toggle("leaf", card.is_leaf);
    box.classList.toggle("cut", card.is_cut);
    box.style.background = card.fill;
    box.dataset.node = card.node;
    box.onclick = () => select(position);
    return box;
  }

  function makeSubtree(card, position) {
    const box = makeBox(card, position), branches = make("div", "branches");
    const edge = make("div", "edge", make("bdi", "", card.branch));
    edge.title = card.condition;
    if (card.takes_missing) edge.append(make("i", "missing"));
    const element = make("div", "subtree", ...(position ? [edge] : []), box);
    const subtree = { element, box, branches, toggle: null };
    if (cards[position + 1]?.parent === position) {
      subtree.toggle = make("button", "toggle");
      subtree.toggle.ariaLabel = "Branches";
      subtree.toggle.onclick = () => keepingInPlace(box, () => unfold(subtree, branches.hidden));
      element.append(subtree.toggle, branches);
    }
    return subtree;
  }

  function unfold({ toggle, branches }, isOpen) {
    if (!toggle) return;
    branches.hidden = !isOpen;
    toggle.textContent = isOpen ? "−" : "+";
    toggle.ariaExpanded = isOpen;
  }

  function unfoldTo(depth) {
    subtrees.forEach((subtree, position) => unfold(subtree, cards[position].depth < depth));
  }

  function keepingInPlace(element, change) {
    const before = element.getBoundingClientRect();
    change();
    const after = element.getBoundingClientRect();
    viewport.scrollBy(after.left - before.left, after.top - before.top);
  }

  function candidatesTable(candidates) {
    const hasRatio = candidates[0].ratio !== null;
    const row = (tag, className, texts) =>
      make("tr", className, ...texts.slice(0, 3 + hasRatio).map((text) => make(tag, "", text)));
    const rows = candidates.map(({ feature, split, gain, ratio, is_chosen }) =>
      row("td", is_chosen ? "chosen" : "", [feature, split, gain, ratio]));
    return make("table", "", row("th", "", ["feature", "best split", "gain", "ratio"]), ...rows);
  }

  function select(position) {
    const { rows, weight, candidates, unlisted } = details[position], path = [];
    for (let at = position; at; at = cards[at].parent) path.unshift(cards[at].condition);
    subtrees.forEach(({ box }, at) => { box.ariaPressed = at === position; });
    const count = `${rows.toLocaleString("en")} of the table's rows`;
    const remarks = [
      candidates.length ? "" : "There is no split to rate.",
      candidates.some((each) => each.is_chosen) ? "The tree splits on the feature in bold." : "",
      unlisted ? `Weaker candidates left out: ${unlisted}.` : "",
    ];
    byId("details").replaceChildren(
      make("h3", "", cards[position].is_leaf ? "Leaf: " : "Split on ", cards[position].title),
      make("ol", "", ...path.map((condition) => make("li", "", condition))),
      make("p", "", `Reached by ${count}${weight ? `, of weight ${weight}` : ""}.`),
      ...(candidates.length ? [candidatesTable(candidates)] : []),
      make("p", "note", remarks.join(" ")),
    );
  }

  let zoom = 1;
  function zoomTo(wanted, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
    const factor = Math.min(Math.max(wanted, LEAST_ZOOM), MOST_ZOOM) / zoom;
    const left = (viewport.scrollLeft + x) * factor - x, top = (viewport.scrollTop + y) * factor - y;
    canvas.style.zoom = zoom *= factor;
    viewport.scrollTo(left, top);
  }

  function fit(least = LEAST_ZOOM) {
    zoomTo(1);
    // Borders and letters do not shrink in exact proportion, so a second pass corrects the first.
    for (let pass = 0; pass < 2; pass++) {
      const { width, height } = canvas.getBoundingClientRect();
      const factor = 0.98 * Math.min(viewport.clientWidth / width, viewport.clientHeight / height);
      zoomTo(Math.max(least, Math.min(1, zoom * factor)));
    }
    viewport.scrollTo(0, (viewport.scrollHeight - viewport.clientHeight) / 2);
  }

  const subtrees = cards.map(makeSubtree);
  subtrees.forEach(({ element }, position) => {
    (position ? subtrees[cards[position].parent].branches : canvas).append(element);
  });
  const depths = cards.map((card) => card.depth).sort((one, other) => one - other);
  let depth = Math.max(1, (depths[MOST_AT_FIRST] ?? depths.at(-1) + 1) - 1);
  do unfoldTo(depth);
  while (depth-- > 2 && canvas.offsetWidth * LEGIBLE_ZOOM > viewport.clientWidth);
  select(0);
  fit(LEGIBLE_ZOOM);

  byId("zoom-in").onclick = () => zoomTo(zoom * ZOOM_STEP);
  byId("zoom-out").onclick = () => zoomTo(zoom / ZOOM_STEP);
  byId("fit").onclick = () => fit();
  byId("unfold-all").onclick = () => keepingInPlace(subtrees[0].box, () => unfoldTo(Infinity));
  byId("fold-all").onclick = () => unfoldTo(0);
  viewport.onwheel = (event) => {
    if (!event.ctrlKey) return;  // a pinch counts as Ctrl and the wheel
    event.preventDefault();
    const { left, top } = viewport.getBoundingClientRect();
    zoomTo(zoom * Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
  };
  viewport.onmousemove = (event) => {
    if (event.buttons === 1) viewport.scrollBy(-event.movementX, -event.movementY);
  };
})();
