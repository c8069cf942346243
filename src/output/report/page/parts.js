// The recording's data, and the small parts that the page is made of.
// Whatever comes from the recording enters the page as a text node, never as markup.
/* exported data, STATES, element, fill, button, heading, percent, sum, showCount, showMany,
   showDuration, showRound, showShare, prose, stackLine, table, legend, keys, pressOne */

const data = JSON.parse(document.getElementById("data").textContent);

const STATES = [
  {kind: "on-cpu", key: "on_cpu_ns", title: "on CPU"},
  {kind: "runnable", key: "runnable_ns", title: "runnable"},
  {kind: "blocked", key: "blocked_ns", title: "blocked"},
  {kind: "queued", key: "queued_ns", title: "queued"},
];

// TAG is like "div.one.two". An attribute named on... is a listener. Falsy children are left out.
function element(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) made.addEventListener(key.slice(2), value);
    else made.setAttribute(key, value);
  }
  return fill(made, children);
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

function button(tag, title, onclick) {
  return element(tag, {type: "button", onclick}, title);
}

function heading(tag, title, remark) {
  return element(tag, {}, title, remark && element("small", {}, ` \u2002${remark}`));
}

function sum(items, value) {
  return items.reduce((total, item) => total + value(item), 0);
}

function percent(part, whole) {
  return `${whole ? (100 * part / whole).toFixed(3) : 0}%`;
}

function showCount(count) {
  return count.toLocaleString("en-US", {maximumFractionDigits: 3});
}

function showMany(count, noun) {
  return `${showCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function showDuration(nanoseconds) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"], [1, "ns"]];
  const [scale, unit] = units.find(([each]) => Math.abs(nanoseconds) >= each) || units[3];
  const size = Math.abs(nanoseconds) / scale;
  const decimals = scale === 1 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${(nanoseconds / scale).toFixed(decimals)}\u00a0${unit}`;
}

// For an axis: "5 ms" and not "5.00 ms".
function showRound(text) {
  return text.replace(/\.0+(?!\d)|(\.\d*[1-9])0+(?!\d)/, "$1");
}

function showShare(part, whole) {
  return `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
}

// In weir's prose, a name stands between the characters 1 and 2.
function prose(text) {
  return text.split("\u0001").map((part, index) => {
    const [name, words] = index ? part.split("\u0002") : ["", part];
    return [name && element("code", {}, name), words.replace(/(\d) us\b/g, "$1\u00a0\u00b5s")];
  }).flat();
}

// Outermost first, with the program's own functions set off and the kernel's as one.
function stackLine(stack, prefix) {
  const frames = data.stacks[stack].map((index) => data.functions[index]).reverse();
  const user = frames.filter(([, layer]) => layer < 2);
  const shown = user.length ? user : frames;
  const start = Math.max(shown.findIndex(([, layer]) => layer === 0), 0);
  const names = shown.slice(start).map(([name, layer], index) =>
    [index && " \u203a ", layer ? name : element("b", {}, name)]);
  const kernel = shown.length < frames.length && " \u203a [kernel]";
  return frames.length > 0 && element("div.stack", {}, prefix, names, kernel);
}

// A title that starts with "<" heads a column of text; the others hold numbers.
function table(tag, titles, rows) {
  const cell = (name, column, content) =>
    element(titles[column].startsWith("<") ? `${name}.text` : name, {}, content);
  const head = titles.map((title, column) => cell("th", column, title.replace("<", "")));
  const body = rows.map((row) =>
    element("tr", {}, row.map((content, column) => cell("td", column, content))));
  return element("div.wide", {}, element(tag, {},
    element("thead", {}, element("tr", {}, head)), element("tbody", {}, body)));
}

function legend(states) {
  return states.map(({kind, title}) => [element(`span.key.${kind}`, {}, title), " "]);
}

// A keydown listener from a table of actions by key.
function keys(actions) {
  return (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key](event);
  };
}

function pressOne(items, chosen, attribute) {
  for (const item of items) item.setAttribute(attribute, item === chosen);
}
