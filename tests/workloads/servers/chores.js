// A server whose /item is held up by a chore. Asking for a chore returns once it has begun.
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");

const lock = workerData ?? new Int32Array(new SharedArrayBuffer(4));
const cpu = () => process.cpuUsage().user;

function reloadCache() {
  Atomics.store(lock, 0, 1);
  parentPort.postMessage("begun");
  for (const end = cpu() + 150000; cpu() < end; ) for (let i = 0; i < 1e6; i++);
  Atomics.store(lock, 0, 0);
  Atomics.notify(lock, 0);
}

function readCache() {
  Atomics.wait(lock, 0, 1);
}

function renderInvoice() {
  for (const end = cpu() + 150000; cpu() < end; ) for (let i = 0; i < 1e6; i++);
}

function serve() {
  const worker = new Worker(__filename, { workerData: lock });
  let awaited;

  globalThis.heap = Array.from({ length: +process.argv[2] }, (_, i) => ({ i }));
  require("http")
    .createServer({ keepAliveTimeout: 0 }, function handle(request, response) {
      ({ "/gc": gc, "/code": renderInvoice })[awaited]?.();
      readCache();
      awaited = request.url;
      if (awaited != "/lock") return response.end();
      worker.once("message", () => response.end()).postMessage("reload");
    })
    .listen(+process.argv[3], "127.0.0.1");
}

if (isMainThread) serve();
else parentPort.on("message", reloadCache);
