// The call trees that flame graphs draw: of a profile, of a function's callers, and of windows.
/* global data, STATES, sum */
/* exported profileTree, callerTree, WindowTrees */

// A function has a name and a layer, and a `remedy` if it has no proper name.
function functionAt(number) {
  const [name, layer, remedy] = data.functions[number];
  return {number, name, layer, remedy: data.remedies[remedy]};
}

function treeNode(frame, kind, parent) {
  return {...frame, kind, parent, values: [0, 0], children: new Map(), leftOut: []};
}

function childOf(node, frame, kind) {
  const key = `${kind} ${frame.name}`;
  if (!node.children.has(key)) node.children.set(key, treeNode(frame, kind, node));
  return node.children.get(key);
}

// The library code that starts a thread would only take up rows. A search still finds it.
function leaveOutStart(node) {
  for (const [key, first] of node.children) {
    let child = first;
    for (;;) {
      const [only, other] = child.children.values();
      if (child.layer !== 1 || !only || other || only.layer === 2 || only.isHolder) break;
      only.leftOut = [...child.leftOut, child.name];
      child = only;
    }
    node.children.set(key, Object.assign(child, {parent: node}));
  }
}

// TREE has its nodes as runs of depth, function and value, each node before its children.
// The result starts with the root.
function nodesOf(tree) {
  const nodes = [{value: tree.value}];
  const path = [nodes[0]];
  for (let at = 0; at < tree.nodes.length; at += 3) {
    const [depth, number, value] = tree.nodes.slice(at, at + 3);
    path[depth + 1] = {frame: functionAt(number), value, parent: path[depth]};
    nodes.push(path[depth + 1]);
  }
  return nodes;
}

// Innermost first.
function framesOf(node) {
  const frames = [];
  for (; node.parent; node = node.parent) frames.push(node.frame);
  return frames;
}

function profileTree(tree) {
  const nodes = nodesOf(tree);
  const root = treeNode({name: "all", layer: 0, isTrimmed: tree.trimmed}, tree.kind);
  for (const node of nodes) {
    node.drawn = node.parent ? childOf(node.parent.drawn, node.frame, tree.kind) : root;
    node.drawn.values[0] += node.value;
  }
  leaveOutStart(root);
  return root;
}

// The function is the root, and below each node are those that called it.
function callerTree(tree, number) {
  const root = treeNode({...functionAt(number), isTrimmed: tree.trimmed}, tree.kind);
  for (const node of nodesOf(tree).filter(({frame}) => frame && frame.number === number)) {
    const callers = framesOf(node.parent);
    if (callers.some((frame) => frame.number === number)) continue;
    let at = root;
    at.values[0] += node.value;
    for (const frame of callers) {
      at = childOf(at, frame, tree.kind);
      at.values[0] += node.value;
    }
  }
  return root;
}

// Each window has `spent` its time on trails. A trail is the window's own stack, then that of the
// thread which it waited for, and so on.
class WindowTrees {
  constructor({trails, tree, threads}, noun) {
    Object.assign(this, {trails, threads, nodes: nodesOf(tree)});
    this.top = {name: `one ${noun}`, layer: 0, isTrimmed: tree.trimmed};
  }

  // As [trail, time]; with a SUSPECT, only that one's.
  spent({spent}, suspect) {
    const pairs = [];
    for (let at = 0; at < spent.length; at += 2)
      if (suspect === undefined || this.trails[spent[at]][0] === suspect)
        pairs.push([spent[at], spent[at + 1]]);
    return pairs;
  }

  // The nodes that a trail passes through, which are made on the way. Where it goes on in another
  // thread, the kernel's frames would only stand between the wait and its cause.
  follow(root, trail, starts) {
    const path = [root];
    const enter = (frame, kind) => path.push(childOf(path[path.length - 1], frame, kind));
    let passed = [];
    for (let at = 1; at < trail.length; at += 3) {
      const [state, thread, stack] = trail.slice(at, at + 3);
      const {kind, title} = STATES[state];
      const name = at === 1 ? title : `\u21b3 ${this.threads[thread]}, ${title}`;
      enter({name, layer: 0, isHolder: at > 1}, kind);
      const start = path[path.length - 1];
      start.leftOut = [...new Set([...start.leftOut, ...passed.map((frame) => frame.name)])];
      starts.add(start);

      const frames = framesOf(this.nodes[stack]).reverse();
      const goesOn = at + 3 < trail.length && frames.some(({layer}) => layer < 2);
      passed = goesOn ? frames.filter(({layer}) => layer === 2) : [];
      for (const frame of frames) if (!passed.includes(frame)) enter(frame, kind);
    }
    return path;
  }

  // The average window of each of the two SETS, as the two values of one tree.
  tree(sets, suspect) {
    const root = treeNode(this.top, "all");
    const starts = new Set();
    sets.forEach((windows, column) => {
      const count = sum(windows, ({weight}) => weight);
      const times = new Map();
      for (const each of windows)
        for (const [trail, time] of this.spent(each, suspect))
          times.set(trail, (times.get(trail) || 0) + time * each.weight / count);
      for (const [trail, time] of times)
        for (const node of this.follow(root, this.trails[trail], starts))
          node.values[column] += time;
    });
    starts.forEach(leaveOutStart);
    return root;
  }
}
