// Stores the page for use with no signal. A newer export waits until the page is next opened.

const next = (target, event) => new Promise((resolve) => target.addEventListener(event, resolve, { once: true }));

// Gives a sentence on whether the page is stored.
export async function keepForOffline() {
  const workers = navigator.serviceWorker;
  if (!workers) return "This page works offline only if it is opened over HTTPS.";
  const waiting = workers.controller && (await workers.getRegistration())?.waiting;
  if (waiting) {
    // Nothing has been entered yet. Another open tab has all that it needs in memory.
    waiting.postMessage("take over");
    await next(workers, "controllerchange");
    location.reload();
    await next(window, "pagehide");
  }
  navigator.storage?.persist?.();
  const registering = workers.register("worker.js").catch(() => null);
  if (workers.controller) {
    registering.then((own) => own?.update()).catch(() => null); // with no signal there is no news
    return "Ready, with or without a signal.";
  }
  const registration = await registering;
  const worker = registration?.installing ?? registration?.waiting;
  while (worker && !["activated", "redundant"].includes(worker.state)) await next(worker, "statechange");
  if (registration?.active) return "Ready, with or without a signal.";
  return "The page could not be stored, so it needs a signal to open. Reload it to try again.";
}
