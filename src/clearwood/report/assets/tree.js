"use strict";
// Nested boxes, which the style sheet lays out. Users' text only ever becomes text nodes.
(() => {
  const MOST_AT_FIRST = 100;  // nodes; the deepest levels of a larger or wider tree start folded
  const ZOOM_STEP = 1.25;
  const byId = (id) => document.getElementById(id);
  const { cards, details } = JSON.parse(byId("tree-data").textContent);
  const panel = byId("details");
  const view = new TreeView(byId("viewport"), byId("canvas"), byId("tools"), panel);
  const childrenOf = cards.map(() => []);
  cards.forEach((card, position) => position && childrenOf[card.parent].push(position));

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
    box.onkeydown = (event) => onKey(event, position);
    // Tab can reach a node that is out of sight. A pointer's node must stay under it.
    box.onfocus = () => box.matches(":focus-visible") && view.reveal([box]);
    return box;
  }

  function makeSubtree(card, position) {
    const box = makeBox(card, position), branches = make("div", "branches");
    const edge = make("div", "edge", make("bdi", "", card.branch));
    edge.title = card.condition;
    if (card.takes_missing) edge.append(make("i", "missing"));
    const element = make("div", "subtree", ...(position ? [edge] : []), box);
    const subtree = { element, box, branches, toggle: null };
    if (childrenOf[position].length) {
      subtree.toggle = make("button", "toggle");
      subtree.toggle.ariaLabel = "Branches";
      subtree.toggle.tabIndex = -1;  // the arrow keys unfold
      subtree.toggle.onclick = () => toggle(position);
      element.append(subtree.toggle, branches);
    }
    return subtree;
  }

  // Folding

  function setOpen({ toggle, branches }, isOpen) {
    if (!toggle) return;
    branches.hidden = !isOpen;
    toggle.textContent = isOpen ? "−" : "+";
    toggle.ariaExpanded = isOpen;
  }

  const isShown = (position) => subtrees[position].box.offsetParent !== null;

  function afterFolding() {
    const nShown = cards.filter((_, position) => isShown(position)).length;
    byId("folded").hidden = nShown === cards.length;
    byId("folded").textContent = `Unfolded: ${nShown} of ${cards.length} nodes.`;
    if (selected !== null && !isShown(selected)) mark(null);
    view.draw();
  }

  function unfoldTo(depth) {
    subtrees.forEach((subtree, position) => setOpen(subtree, cards[position].depth < depth));
    afterFolding();
  }

  function toggle(position) {
    const subtree = subtrees[position], opens = subtree.branches.hidden;
    setOpen(subtree, opens);
    afterFolding();
    view.reveal([position, ...(opens ? childrenOf[position] : [])].map((at) => subtrees[at].box));
  }

  // Selecting

  function candidatesTable(candidates) {
    const hasRatio = candidates[0].ratio !== null;
    const row = (tag, className, texts) =>
      make("tr", className, ...texts.slice(0, 3 + hasRatio).map((text) => make(tag, "", text)));
    const rows = candidates.map(({ feature, split, gain, ratio, is_chosen }) =>
      row("td", is_chosen ? "chosen" : "", [feature, split, gain, ratio]));
    return make("table", "", row("th", "", ["feature", "best split", "gain", "ratio"]), ...rows);
  }

  function pathTo(position) {
    const path = [];
    for (let at = position; at; at = cards[at].parent) path.unshift(at);
    return path;
  }

  function describe(position) {
    const { rows, weight, candidates, unlisted } = details[position];
    const count = `${rows.toLocaleString("en")} of the table's rows`;
    const remarks = [
      candidates.length ? "" : "There is no split to rate.",
      candidates.some((each) => each.is_chosen) ? "The tree's own split is in bold." : "",
      unlisted ? `Weaker candidates left out: ${unlisted}.` : "",
    ];
    const close = make("button", "close", "×");
    close.ariaLabel = "Close";
    close.onclick = () => mark(null);
    panel.replaceChildren(
      close,
      make("h3", "", cards[position].is_leaf ? "Leaf: " : "Split on ", cards[position].title),
      make("ol", "", ...pathTo(position).map((at) => make("li", "", cards[at].condition))),
      make("p", "", `Reached by ${count}${weight ? `, of weight ${weight}` : ""}.`),
      ...(candidates.length ? [candidatesTable(candidates)] : []),
      make("p", "note", remarks.join(" ")),
    );
  }

  let selected = null;
  function mark(position) {
    selected = position;
    const path = new Set(position === null ? [] : [0, ...pathTo(position)]);
    subtrees.forEach(({ element, box }, at) => {
      box.ariaPressed = at === position;
      element.classList.toggle("on-path", path.has(at));
    });
    panel.hidden = position === null;
  }

  function select(position) {
    mark(position);
    describe(position);
    subtrees[position].box.focus({ preventScroll: true });
    view.reveal([subtrees[position].box]);
  }

  // The nearest node above or below in the same level.
  function neighbour(position, step) {
    for (let at = position + step; cards[at]; at += step) {
      if (cards[at].depth === cards[position].depth && isShown(at)) return at;
    }
    return position;
  }

  function onKey(event, position) {
    const next = {
      ArrowLeft: () => cards[position].parent,
      ArrowRight: () => childrenOf[position][0] ?? position,
      ArrowUp: () => neighbour(position, -1),
      ArrowDown: () => neighbour(position, 1),
    }[event.key]?.();
    if (event.key === "Escape") mark(null);
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (!isShown(next)) toggle(position);
    select(next);
  }

  const subtrees = cards.map(makeSubtree);
  subtrees.forEach(({ element }, position) => {
    (position ? subtrees[cards[position].parent].branches : view.canvas).append(element);
  });
  const depths = cards.map((card) => card.depth).sort((one, other) => one - other);
  let depth = Math.max(1, (depths[MOST_AT_FIRST] ?? depths.at(-1) + 1) - 1);
  do unfoldTo(depth);
  while (depth-- > 1 && !view.canBeWhole);
  view.fitLegibly();

  byId("zoom-in").onclick = () => view.zoomBy(ZOOM_STEP);
  byId("zoom-out").onclick = () => view.zoomBy(1 / ZOOM_STEP);
  for (const [id, change] of [
    ["fit", () => {}],
    ["unfold-all", () => unfoldTo(Infinity)],
    ["fold-all", () => unfoldTo(0)],
  ]) {
    byId(id).onclick = () => {
      change();
      panel.hidden = true;  // It would cover some of the tree.
      view.fit();
    };
  }
})();
