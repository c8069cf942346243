// A web shop. Its arguments are the port of a backend that answers each line (or 0), and its own.
const [backendPort, port] = process.argv.slice(2).map(Number);
const backend = backendPort && require("net").connect(backendPort, "127.0.0.1");

function renderPage() {
  const used = () => Object.values(process.cpuUsage()).reduce((a, b) => a + b);
  for (const end = used() + 15000; used() < end; );
}

const pages = {
  "/page": (done) => done(renderPage()),
  "/price": (done) => backend.once("data", done).write("PING\r\n"),
  "/basket": (done) =>
    backend.once("data", done).write("PI", () => setImmediate(() => backend.write("NG\r\n"))),
};

require("http")
  .createServer((request, response) => {
    const serve = pages[request.url] ?? ((done) => done());
    serve(() => response.end("ok"));
  })
  .listen(port, "127.0.0.1");
