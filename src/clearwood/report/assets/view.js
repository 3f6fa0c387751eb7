"use strict";
// Zooming and moving the tree. Its frame is always as tall as it is, so that moving up and down is
// the page's own scrolling, by finger too. Only moves to the side are made here.
class TreeView {
  static LEAST_ZOOM = 0.05;
  static LEAST_WHOLE_ZOOM = 0.45;
  static LEGIBLE_ZOOM = 0.75;
  static LARGE_ZOOM = 1.25;
  static MOST_ZOOM = 3;
  // These are in pixels.
  static MARGIN = 8;
  static LEAST_DRAG = 5;
  static PAPER = { width: 690, height: 820 };

  zoom = 1;
  x = 0;
  y = 0;  // blank room above the tree, where the page could not scroll far enough

  // `tools` and `panel` stick to the top and the bottom of the window, over the tree.
  constructor(viewport, canvas, tools, panel) {
    Object.assign(this, { viewport, canvas, tools, panel });
    this.hearDrags();
    viewport.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    let width = viewport.clientWidth;
    addEventListener("resize", () => {
      if (width !== viewport.clientWidth && !matchMedia("print").matches) this.fitLegibly();
      width = viewport.clientWidth;
    });
  }

  draw() {
    const { offsetWidth: width, offsetHeight: height } = this.canvas;
    const onPaper = Math.min(1, TreeView.PAPER.width / width, TreeView.PAPER.height / height);
    this.canvas.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.zoom})`;
    this.viewport.style.height = `${this.y + height * this.zoom}px`;
    // A line that is scaled to under a pixel may not be drawn at all.
    this.viewport.style.setProperty("--hair", `${Math.max(1, 1 / this.zoom)}px`);
    this.viewport.style.setProperty("--paper-zoom", onPaper);
    this.viewport.style.setProperty("--paper-height", `${height * onPaper}px`);
  }

  get zoomForWidth() {
    return Math.min(TreeView.LARGE_ZOOM, this.viewport.clientWidth / this.canvas.offsetWidth);
  }

  get canBeWhole() {
    return this.zoomForWidth >= TreeView.LEAST_WHOLE_ZOOM;
  }

  get zoomForWindow() {
    const height = innerHeight - this.tools.offsetHeight - 2 * TreeView.MARGIN;
    return Math.min(this.zoomForWidth, height / this.canvas.offsetHeight);
  }

  resetTo(zoom) {
    Object.assign(this, { zoom, x: 0, y: 0 });
    this.draw();
  }

  // As wide as the frame, unless the words would then be too small to make out.
  fitLegibly() {
    const zoom = Math.min(this.zoomForWidth, Math.max(this.zoomForWindow, 1));
    this.resetTo(this.canBeWhole ? zoom : TreeView.LEGIBLE_ZOOM);
  }

  fit() {
    this.resetTo(this.zoomForWindow);
    this.scrollTo([this.canvas]);
  }

  // What lies at this point of the window stays there. By default it is the middle of what is seen.
  zoomBy(factor, point = this.middle()) {
    const zoom = Math.min(Math.max(this.zoom * factor, TreeView.LEAST_ZOOM), TreeView.MOST_ZOOM);
    const before = this.canvas.getBoundingClientRect();
    const growth = zoom / this.zoom - 1;
    const top = before.top - (point.y - before.top) * growth;
    Object.assign(this, { zoom, x: this.x - (point.x - before.left) * growth, y: 0 });
    this.draw();
    scrollBy(0, this.canvas.getBoundingClientRect().top - top);
    this.y = Math.max(0, top - this.canvas.getBoundingClientRect().top);
    this.draw();
  }

  middle() {
    const tree = this.canvas.getBoundingClientRect(), frame = this.viewport.getBoundingClientRect();
    return {
      x: (Math.max(tree.left, frame.left) + Math.min(tree.right, frame.right)) / 2,
      y: (Math.max(tree.top, 0) + Math.min(tree.bottom, innerHeight)) / 2,
    };
  }

  // Some of the tree always stays in the frame.
  moveBy(distance) {
    const width = this.canvas.offsetWidth * this.zoom, frame = this.viewport.clientWidth;
    const kept = Math.min(width, frame) / 2;
    this.x = Math.min(Math.max(this.x + distance, kept - width), frame - kept);
    this.draw();
  }

  // Bring elements into sight, zooming out if that helps. If not all fit, the first wins.
  reveal(elements) {
    const { left, right } = TreeView.around(elements);
    const factor = (this.viewport.clientWidth - 2 * TreeView.MARGIN) / (right - left);
    if (factor < 1) this.zoomBy(factor);
    const box = TreeView.around(elements), frame = this.viewport.getBoundingClientRect();
    this.x -= TreeView.overhang(box.left, box.right, frame.left, frame.right);
    this.draw();
    this.scrollTo(elements);
  }

  scrollTo(elements) {
    const { top, bottom } = TreeView.around(elements);
    const end = innerHeight - this.panel.offsetHeight;
    scrollBy(0, TreeView.overhang(top, bottom, this.tools.offsetHeight, end));
  }

  static around(elements) {
    const boxes = elements.map((element) => element.getBoundingClientRect());
    const extreme = (pick, side) => [side, pick(...boxes.map((box) => box[side]))];
    return Object.fromEntries([
      extreme(Math.min, "left"), extreme(Math.max, "right"),
      extreme(Math.min, "top"), extreme(Math.max, "bottom"),
    ]);
  }

  // How far a span must move back to lie within the limits. Its start matters most.
  static overhang(start, end, lowest, highest) {
    const beyond = Math.max(0, end - highest + TreeView.MARGIN);
    return Math.min(beyond, start - lowest - TreeView.MARGIN);
  }

  onWheel(event) {
    if (event.ctrlKey) {  // a pinch on a trackpad counts as Ctrl and the wheel
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 400), { x: event.clientX, y: event.clientY });
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      event.preventDefault();
      this.moveBy(-event.deltaX);
    }
  }

  hearDrags() {
    const { viewport } = this;
    let last = null, hasDragged = false;
    viewport.onpointerdown = (event) => {
      last = event.isPrimary && event.button === 0 ? event : null;
      hasDragged = false;
    };
    viewport.onpointermove = (event) => {
      if (event.pointerId !== last?.pointerId || !event.buttons) return;
      const across = event.clientX - last.clientX, down = event.clientY - last.clientY;
      if (!hasDragged && Math.hypot(across, down) < TreeView.LEAST_DRAG) return;
      hasDragged = true;
      last = event;
      viewport.setPointerCapture(event.pointerId);
      this.moveBy(across);
      if (event.pointerType === "mouse") scrollBy(0, -down);
    };
    viewport.onpointerup = viewport.onpointercancel = () => { last = null; };
    // A drag that ends on a node is no click. A click from the keyboard has no `detail`.
    viewport.addEventListener("click", (event) => {
      if (hasDragged && event.detail) event.stopPropagation();
    }, { capture: true });
  }
}
