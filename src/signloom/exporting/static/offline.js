// The service worker. Where the network does not answer, it gives what `download.js` has kept.

const PATIENCE_MS = 3000;
const worker = /** @type {any} */ (self);
/** When the network last failed to answer in time. A page's files do not each wait again. */
let stalledAt = -Infinity;

worker.oninstall = () => worker.skipWaiting();
worker.onactivate = (/** @type {any} */ event) => event.waitUntil(worker.clients.claim());
worker.onfetch = (/** @type {any} */ event) => {
  const isDownload = new URL(event.request.url).searchParams.has("hash");
  if (event.request.method === "GET" && !isDownload) event.respondWith(answer(event.request));
};

/** @param {Request} request */
async function answer(request) {
  const { scope } = worker.registration;
  const url = request.url.split(/[?#]/)[0];
  const kept = await caches.match(url === scope ? `${scope}index.html` : url, {
    cacheName: scope,
    ignoreSearch: true,
  });
  if (!kept) return fetch(request);
  if (Date.now() - stalledAt < 10 * PATIENCE_MS) return kept;
  const fresh = fetch(request, { cache: "no-cache" }).then(
    (response) => (response.status < 400 ? response : kept),
    () => kept,
  );
  const response = await Promise.race([fresh, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
  if (!response) stalledAt = Date.now();
  return response ?? kept;
}
