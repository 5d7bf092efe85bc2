// An npm registry on loopback that holds the real packages of one lock file. Like npm's own, it has
// full and abbreviated documents, gzip, ETags and cache lifetimes. Every answer is prepared in
// memory beforehand, so that serving takes little from the installers being timed.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

const ABBREVIATED = "application/vnd.npm.install-v1+json";
const ABBREVIATED_FIELDS = `
  name version dist deprecated bin directories engines os cpu funding hasInstallScript
  _hasShrinkwrap dependencies devDependencies optionalDependencies bundleDependencies
  acceptDependencies peerDependencies peerDependenciesMeta`
  .trim()
  .split(/\s+/);

const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "clinch/bench");
const digest = (algorithm, bytes) => createHash(algorithm).update(bytes).digest("base64");
const tarballPath = (name, version) => `${name}/-/${name.split("/").pop()}-${version}.tgz`;

/** Each package that a lock file pins, once, as `{ name, version, integrity }`. */
export function readPins(lockFile) {
  const pins = new Map();
  for (const [path, entry] of Object.entries(JSON.parse(readFileSync(lockFile)).packages)) {
    const name = path.split("node_modules/").pop();
    const { version, integrity } = entry;
    if (name) pins.set(`${name}@${version}`, { name, version, integrity });
  }
  return [...pins.values()];
}

let upstream;

/** What the user's own registry has at `path`, fetched only if the cache has no usable copy. */
async function download(path, isUsable) {
  const file = join(cache, encodeURIComponent(path));
  const cached = existsSync(file) && readFileSync(file);
  if (cached && isUsable(cached)) return cached;

  if (!upstream) {
    console.error(`Downloading the benchmark's packages into ${cache}`);
    upstream = execFileSync("npm", ["config", "get", "registry"], { encoding: "utf8" }).trim();
    mkdirSync(cache, { recursive: true });
  }
  const response = await fetch(`${upstream.replace(/\/$/, "")}/${path}`);
  if (!response.ok) throw new Error(`${path}: the registry answered ${response.status}`);
  const bytes = Buffer.from(await response.arrayBuffer());
  if (!isUsable(bytes)) throw new Error(`${path} does not match the lock file`);
  writeFileSync(`${file}.${process.pid}`, bytes);
  renameSync(`${file}.${process.pid}`, file);
  return bytes;
}

/** Orders versions by their three numbers alone. */
function byRelease(a, b) {
  const release = (version) => version.split(/[-+]/)[0];
  return release(a).localeCompare(release(b), "en", { numeric: true });
}

/**
 * A package's document without the releases that would be chosen over the pinned ones. The older
 * ones stay, because reading them is much of an installer's work.
 */
function pinDocument(document, pinned, url) {
  const series = (version) => version.match(/^(0\.)?\d+/)[0];
  const newest = (versions) => versions.toSorted(byRelease).at(-1);
  const latest = newest(pinned);
  const versions = {};
  for (const [version, manifest] of Object.entries(document.versions)) {
    const limit = newest(pinned.filter((pin) => series(pin) === series(version))) ?? latest;
    if (byRelease(version, limit) > 0) continue;
    const tarball = url + tarballPath(document.name, version);
    versions[version] = { ...manifest, dist: { ...manifest.dist, tarball } };
  }
  return { ...document, "dist-tags": { latest }, versions };
}

function abbreviate(document) {
  const versions = Object.entries(document.versions).map(([version, manifest]) => [
    version,
    Object.fromEntries(ABBREVIATED_FIELDS.map((field) => [field, manifest[field]])),
  ]);
  return {
    name: document.name,
    modified: document.time?.modified,
    "dist-tags": document["dist-tags"],
    versions: Object.fromEntries(versions),
  };
}

function prepare(body, headers) {
  return { body, headers: { ...headers, etag: `"${digest("sha1", body)}"` } };
}

function prepareDocument(document, type) {
  const body = Buffer.from(JSON.stringify(document));
  const headers = {
    "content-type": type,
    "cache-control": "public, max-age=300",
    vary: "accept-encoding, accept",
  };
  return { ...prepare(body, headers), gzipped: gzipSync(body) };
}

function prepareTarball(bytes) {
  return prepare(bytes, {
    "content-type": "application/octet-stream",
    "cache-control": "public, immutable, max-age=31557600",
  });
}

function respond(routes, { url, headers: asked }, response) {
  const route = routes.get(decodeURIComponent(url.slice(1)));
  if (!route) return response.writeHead(404).end('{"error":"Not found"}');
  const { body, gzipped, headers } =
    (asked.accept?.includes(ABBREVIATED) && route.abbreviated) || route.full;
  if (asked["if-none-match"] === headers.etag) return response.writeHead(304, headers).end();
  const gzip = gzipped && asked["accept-encoding"]?.includes("gzip");
  if (gzip) response.setHeader("content-encoding", "gzip");
  const bytes = gzip ? gzipped : body;
  response.writeHead(200, { ...headers, "content-length": bytes.length }).end(bytes);
}

/** Serves `pins` for as long as the process lives, and gives the registry's URL. */
export async function startRegistry(pins) {
  const routes = new Map();
  const server = createServer((request, response) => respond(routes, request, response));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${server.address().port}/`;

  for (const [name, group] of Map.groupBy(pins, (pin) => pin.name)) {
    const pinned = group.map((pin) => pin.version);
    const original = await download(name.replace("/", "%2f"), (bytes) => {
      const { versions } = JSON.parse(bytes);
      return pinned.every((version) => version in versions);
    });
    const document = pinDocument(JSON.parse(original), pinned, url);
    routes.set(name, {
      full: prepareDocument(document, "application/json"),
      abbreviated: prepareDocument(abbreviate(document), ABBREVIATED),
    });
  }
  for (const { name, version, integrity } of pins) {
    const path = tarballPath(name, version);
    const tarball = await download(
      path,
      (bytes) => `sha512-${digest("sha512", bytes)}` === integrity,
    );
    routes.set(path, { full: prepareTarball(tarball) });
  }
  return url;
}
