// Keeps every file, so that the page opens with no signal. A new export replaces all of them at once.
const NAME = `keyout ${registration.scope} `;

addEventListener("install", (event) => {
  const fresh = FILES.map((file) => new Request(file, { cache: "reload" }));
  event.waitUntil(caches.open(NAME + VERSION).then((cache) => cache.addAll(fresh)));
});

addEventListener("message", () => skipWaiting());

addEventListener("activate", (event) => {
  const stale = (name) => name.startsWith(NAME) && name !== NAME + VERSION;
  const clear = (names) => Promise.all(names.filter(stale).map((name) => caches.delete(name)));
  event.waitUntil(caches.keys().then(clear).then(() => clients.claim()));
});

addEventListener("fetch", (event) => {
  const kept = caches.match(event.request, { cacheName: NAME + VERSION, ignoreSearch: true });
  event.respondWith(kept.then((response) => response ?? fetch(event.request)));
});
