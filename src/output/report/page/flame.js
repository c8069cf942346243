// A flame graph, root at the top, with zoom, search and keys.
/* global data, element, percent, showShare, keys, pressOne */
/* exported flameTree, FlameGraph */

const FRAME_HEIGHT = 19;
const FRAMES_DRAWN = 4000;
const LAYERS = ["program", "system", "kernel"];

// TREE has the nodes as runs of four numbers, each node before its children.
function flameTree(name, tree) {
  const root = {name, kind: tree.kind, layer: 0, values: tree.values, children: []};
  const path = [root];
  for (let at = 0; at < tree.nodes.length; at += 4) {
    const [depth, index, ...values] = tree.nodes.slice(at, at + 4);
    const [title, layer] = data.functions[index];
    const node = {name: title, kind: tree.kind, layer, values, children: [], parent: path[depth]};
    node.parent.children.push(node);
    path[depth + 1] = node;
  }
  // The library code that starts a thread would only take up rows.
  const pastStart = (node) => node.layer === 1 && node.children.length === 1 &&
    node.children[0].layer < 2 ? pastStart(node.children[0]) : node;
  root.children = root.children.map((node) => Object.assign(pastStart(node), {parent: root}));
  return root;
}

class FlameGraph {
  // Each of VIEWS has a title and a `column` of the values; one that `compares` colours by change.
  constructor(root, views, show) {
    Object.assign(this, {root, show, zoomed: root, current: root, query: ""});
    this.frames = element("div.frames", {});
    this.status = element("p.status", {"aria-live": "polite"});
    this.matched = element("span.note.matched", {"aria-live": "polite"});
    this.buttons = views.map((view) =>
      element("button", {type: "button", onclick: () => this.choose(view)}, view.title));
    this.views = views;
    this.element = element("div.graph", {}, this.toolbar(), this.canvas(), this.status);
    this.choose(views[0]);
  }

  toolbar() {
    const search = element("input", {
      "type": "search",
      "placeholder": "Search  ( / )",
      "aria-label": "Search the flame graph",
      "oninput": () => this.search(search.value),
    });
    const reset = element("button.reset", {type: "button", onclick: () => this.zoom(this.root)},
      "Reset zoom");
    return element("div.toolbar", {}, this.views.length > 1 && this.buttons, search, this.matched,
      reset);
  }

  canvas() {
    const atFrame = (action) => (event) => event.target.node && action(event.target.node);
    const widest = (nodes) => nodes.reduce((a, b) => this.width(b) > this.width(a) ? b : a, null);
    const beside = (step) => {
      const row = this.visible(this.current.parent || {children: []});
      return row[row.indexOf(this.current) + step];
    };
    return element("div.flame", {
      "tabindex": 0,
      "role": "application",
      "aria-label": "Flame graph: arrow keys move, Enter zooms, Escape resets",
      "onclick": atFrame((node) => this.zoom(node)),
      "onmouseover": atFrame((node) => this.describe(node)),
      "onmouseleave": () => this.describe(this.current),
      "onkeydown": keys({
        ArrowUp: () => this.move(this.current.parent),
        ArrowDown: () => this.move(widest(this.visible(this.current))),
        ArrowLeft: () => this.move(beside(-1)),
        ArrowRight: () => this.move(beside(1)),
        Enter: () => this.zoom(this.current),
        Escape: () => this.zoom(this.root),
      }),
    }, this.frames);
  }

  width(node) {
    return node ? node.values[this.view.column] : 0;
  }

  visible(node) {
    return node.children.filter((child) => this.width(child) > 0)
      .sort((a, b) => this.width(b) - this.width(a));
  }

  choose(view) {
    this.view = view;
    pressOne(this.buttons, this.buttons[this.views.indexOf(view)], "aria-pressed");
    this.zoom(this.width(this.zoomed) ? this.zoomed : this.root);
  }

  zoom(node) {
    this.zoomed = this.current = node;
    this.draw();
  }

  move(node) {
    if (!node) return;
    this.current = node;
    this.draw();
    // What is too narrow to be drawn, or lies beside the zoom, is brought into view.
    if (!this.frames.querySelector(".current")) this.zoom(node);
    this.frames.querySelector(".current").scrollIntoView({block: "nearest"});
  }

  search(query) {
    this.query = query.toLowerCase();
    this.draw();
  }

  matches(node) {
    return this.query !== "" && node.name.toLowerCase().includes(this.query);
  }

  matchedWidth(node) {
    if (this.matches(node)) return this.width(node);
    return node.children.reduce((sum, child) => sum + this.matchedWidth(child), 0);
  }

  describe(node) {
    const [slow, usual] = node.values;
    const share = showShare(this.width(node), this.width(this.root));
    this.status.textContent = this.view.compares
      ? `${node.name}: ${this.show(slow)} against ${this.show(usual)} in the baseline`
      : `${node.name}: ${this.show(this.width(node))}, ${share}`;
  }

  frame(node, row, left, width) {
    const [slow, usual] = node.values;
    const whole = this.width(this.zoomed);
    const made = element(`div.frame.${node.kind}.${LAYERS[node.layer]}`, {
      style: `top:${row * FRAME_HEIGHT}px;left:${percent(left, whole)};` +
        `width:${whole ? percent(width, whole) : "100%"};` +
        `--change:${percent(Math.abs(slow - usual), Math.max(slow, usual))}`,
    }, width > whole / 60 || !whole ? node.name : "");
    if (this.view.compares) made.classList.add(slow >= usual ? "more" : "less");
    made.classList.toggle("match", this.matches(node));
    made.classList.toggle("current", node === this.current);
    made.node = node;
    return made;
  }

  // The frames below the zoom, as [node, row, left], that are at least LEAST wide.
  place(node, row, left, least, placed) {
    placed.push([node, row, left]);
    for (const child of this.visible(node)) {
      if (this.width(child) >= least) this.place(child, row + 1, left, least, placed);
      left += this.width(child);
    }
    return placed;
  }

  draw() {
    const whole = this.width(this.zoomed);
    const above = [];
    for (let node = this.zoomed.parent; node; node = node.parent) above.unshift(node);

    let placed;
    for (let least = whole / 800; !placed || placed.length > FRAMES_DRAWN; least *= 2)
      placed = this.place(this.zoomed, above.length, 0, least, []);

    const callers = above.map((node, row) => this.frame(node, row, 0, whole));
    callers.forEach((frame) => frame.classList.add("above"));
    this.frames.replaceChildren(...callers,
      ...placed.map(([node, row, left]) => this.frame(node, row, left, this.width(node))));
    const rows = 1 + Math.max(...placed.map(([, row]) => row));
    this.frames.style.height = `${rows * FRAME_HEIGHT}px`;
    this.matched.textContent =
      this.query && `${showShare(this.matchedWidth(this.root), this.width(this.root))} match`;
    this.describe(this.current);
  }
}
