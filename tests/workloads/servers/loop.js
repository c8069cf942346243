// An event loop whose slow requests wait for a timer, a peer, the thread pool or the loop itself.
const crypto = require("crypto");
const http = require("http");
const zlib = require("zlib");

const archive = Buffer.from(crypto.randomBytes(3e6).toString("hex"));

function spin(milliseconds) {
  for (const end = Date.now() + milliseconds; Date.now() < end; );
}

function bystander() {
  spin(3);
}

function hog() {
  spin(120);
}

const routes = {
  timer: (done) => setTimeout(done, 120),
  late: (done) => setTimeout(() => crypto.pbkdf2("a", "b", 1, 64, "sha512", done), 120),
  pool: (done) => crypto.pbkdf2("a", "b", 400000, 64, "sha512", done),
  zip: (done) => zlib.gzip(archive, done), // in hundreds of turns on the pool
  peer: (done, port) =>
    http.get({ host: "127.0.0.1", port, path: "/sleep/120" }, (it) => it.resume().on("end", done)),
  chore: (done) => done(setImmediate(hog)),
};

http
  .createServer((request, response) => {
    const [, name, argument] = request.url.split("/");
    const done = () => response.end("ok");
    if (routes[name]) return routes[name](done, argument);
    bystander();
    done();
  })
  .listen(process.argv[2], "127.0.0.1");
