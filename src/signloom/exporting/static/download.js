// Fetching the site's files once, and keeping them for visits without a network.

/** @import { Progress } from "./types.js" */
/** @import { Open, Site } from "./site-types.js" */

const PACKED = ".gzip";
/** A service worker that is blocked never says so. */
const WORKER_STARTS_MS = 5000;
const INCOMPLETE = "The translator could not be downloaded. Check the connection, and load the page again.";

/**
 * Files are kept under their hashes, so after a new export only those that changed are fetched.
 * @param {Progress} progress
 * @returns {Promise<{site: Site, open: Open}>}
 */
export async function download(progress) {
  progress("Loading the translator…", 0);
  // A private window or a full disk keeps nothing. The page then works, but only online.
  const worker = navigator.serviceWorker?.register("offline.js").then(() => navigator.serviceWorker.ready, ignore);
  const cache = await caches.open(address(".")).catch(ignore);
  const manifest = await fetchWhole(address("site.json"), ignore);
  /** @type {Site} */
  const site = JSON.parse(await manifest.text());

  const files = Object.entries(site.files).map(([name, { bytes, hash }]) => {
    return { name, bytes, url: address(`${name}?hash=${hash}`) };
  });
  const total = files.reduce((sum, { bytes }) => sum + bytes, 0);
  let done = 0;
  /** @param {number} bytes */
  function advance(bytes) {
    done += bytes;
    progress(`Loading the translator, ${Math.round(total / 1e6)} MB…`, done / total);
  }
  /** @type {Record<string, Blob>} */
  const blobs = {};
  const loading = files.map(async ({ name, bytes, url }) => {
    const kept = await (await cache?.match(url))?.blob();
    if (kept) advance(bytes);
    blobs[name] = kept ?? (await fetchWhole(url, advance));
    // A host may answer with a page of its own. Text is not checked, as hosts and git rewrite it.
    if (blobs[name].size !== bytes && /\.(onnx|gzip)$/.test(name)) throw new Error(INCOMPLETE);
    if (!kept) await cache?.put(url, new Response(blobs[name])).catch(ignore);
  });
  // Or the files that still arrive would show progress beside the error.
  await Promise.allSettled(loading);
  await Promise.all(loading);

  const current = new Set(files.map(({ url }) => url));
  for (const request of (await cache?.keys()) ?? []) {
    if (!current.has(request.url)) await cache?.delete(request);
  }
  await cache?.put(address("site.json"), new Response(manifest)).catch(ignore);
  await Promise.race([worker, new Promise((resolve) => setTimeout(resolve, WORKER_STARTS_MS))]);

  /** @type {Open} */
  async function open(name) {
    if (name in blobs) return blobs[name];
    const unpacked = blobs[name + PACKED].stream().pipeThrough(new DecompressionStream("gzip"));
    const type = name.endsWith(".wasm") ? "application/wasm" : "application/octet-stream";
    return new Response(unpacked, { headers: { "Content-Type": type } }).blob();
  }
  return { site, open };
}

/**
 * @param {string} url
 * @param {(bytes: number) => void} advance
 */
async function fetchWhole(url, advance) {
  try {
    const response = await fetch(url, { cache: "no-cache" });
    if (!response.ok || !response.body) throw new Error(response.statusText);
    const counting = new TransformStream({
      transform(chunk, onward) {
        advance(chunk.length);
        onward.enqueue(chunk);
      },
    });
    return await new Response(response.body.pipeThrough(counting), response).blob();
  } catch (cause) {
    throw new Error(INCOMPLETE, { cause });
  }
}

/** @param {string} name */
export function address(name) {
  return new URL(name, import.meta.url).href;
}

function ignore() {
  return undefined;
}
