// JavaScript that keeps a processor busy in known ways. It prints what it measured of itself.
const { Worker, isMainThread } = require("worker_threads");

const now = () => Number(process.hrtime.bigint());
const cpu = () => Object.values(process.cpuUsage()).reduce((a, b) => a + b);

function step(value) {
  for (let i = 0; i < 50; i++) value = (value * 31 + i) % 1000003;
  return value;
}

function spin(rounds) {
  let value = 1;
  for (let i = 0; i < rounds; i++) value = step(value);
  return value;
}

function parse(rounds) {
  return spin(rounds);
}

function render(rounds) {
  return [3 * rounds].map(spin);
}

function tree() {
  const spent = { parse: 0, render: 0 };
  const rounds = +process.argv[3];
  let start = Infinity;
  while (spent.parse + spent.render < 500000) {
    // The closures settle in the old generation before anything counts.
    if (start == Infinity && spent.render > 100000) [start, spent.parse, spent.render] = [now(), 0, 0];
    for (const part of [parse, render]) {
      const before = cpu();
      part(rounds);
      spent[part.name] += cpu() - before;
    }
  }
  return { start, end: now(), spent };
}

function spinFor(microseconds) {
  for (const end = cpu() + microseconds; cpu() < end; ) spin(2000);
}

class Basket {
  total() {
    spinFor(60000);
  }
}

const shop = {};
shop.inferred = function () {
  new Basket().total();
};

function* größe𠀀() {
  yield shop.inferred();
}

async function fetchAll() {
  await null;
  größe𠀀().next();
}

function recursion(depth) {
  return depth ? recursion(depth - 1) + 1 : spinFor(60000);
}

function inWorker() {
  for (let i = 0; i < 200; i++) spin(2000);
}

async function kinds() {
  await fetchAll();
  recursion(500);
  await new Promise((done) => new Worker(__filename).on("exit", done));
  return {};
}

// Each function takes the memory of one before it.
function churn() {
  const spans = {};
  for (let number = 100; number < 160; number++) {
    const name = `f${number}`;
    const body = "let t = 0; for (let i = 0; i < n; i++) t = (t + i) % 1009; return t";
    const start = now();
    (0, eval)(`(function ${name}(n) { ${body} })`)(number % 20 ? 1e6 : 5e7);
    spans[name] = [start, now()];
    if (number % 3 == 0) gc();
  }
  return { spans };
}

function tidy(spans) {
  spinFor(80000);
  const start = now();
  gc();
  spans.push([start, now()]);
}

function collections() {
  const heap = Array.from({ length: 1000000 }, (_, i) => ({ i }));
  const spans = [];
  for (let i = 0; i < 6; i++) tidy(spans);
  return { spans, objects: heap.length };
}

function ruins() {
  spinFor(200000);
  process.dlopen(module, process.argv[3]);
}

function ordered() {
  console.log("ready");
  return new Promise((resolve) => process.stdin.once("data", resolve)).then(collections);
}

if (isMainThread) {
  const result = { tree, kinds, churn, collections, ruins, ordered }[process.argv[2]]();
  // It stays until its input ends, as names are read from its memory.
  Promise.resolve(result).then((truth) => console.log(JSON.stringify(truth)));
  process.stdin.resume();
} else {
  inWorker();
}
