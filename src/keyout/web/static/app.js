// The page to identify with.
import * as backend from "./backend.js";
import * as store from "./store.js";
import { makeCurrent, showCard, showPhoto, showRecord, smallCopy } from "./card.js";
import { byId, make, say } from "./page.js";
import { heading, localTime, makeRecord, newIds } from "./record.js";

const PATIENCE = 15_000; // milliseconds, after which an answer is said to be late

let model;
let turn = Promise.resolve(); // observations are identified one after another
let drawing = Promise.resolve(); // and photos are shrunk so, as a phone has no room for many
const chosen = new Map(); // each file that waits in the form, and its button
const shown = new Map(); // each card, and its record or the job that will give one

const pictureOf = (file, signal) => smallCopy(file).catch(() => backend.preview(file, signal).catch(() => ""));

function choose(files) {
  for (const file of files) {
    const drop = () => chosen.delete(file) && choose([]);
    const button = make("button", { type: "button", ariaLabel: `Remove ${file.name}`, onclick: drop }, showPhoto(file));
    chosen.set(file, button);
    drawing = drawing.then(async () => {
      const picture = chosen.has(file) && (await pictureOf(file, AbortSignal.timeout(PATIENCE)));
      button.replaceChildren(showPhoto({ name: file.name, picture }));
    });
  }
  byId("chosen").replaceChildren(...chosen.values());
  byId("chosen").hidden = !chosen.size;
  byId("together-row").hidden = chosen.size < 2;
  byId("identify").disabled = !chosen.size || !model;
}

function field(name, input) {
  input.name = name;
  input.classList.add("context");
  byId("fields").append(make("label", {}, heading(name), input));
  return input;
}

function addFields() {
  for (const { name, kind, levels } of model.context) {
    if (kind === "season") field(name, make("input", { type: "date" }));
    if (kind === "number") field(name, make("input", { type: "number", step: "any" }));
    if (kind === "category") field(name, make("select", {}, ["", ...levels].map((level) => new Option(level))));
    if (kind === "place") {
      const [latitude, longitude] = [["latitude", 90], ["longitude", 180]].map(([axis, most]) =>
        field(axis, make("input", { type: "number", step: "any", min: -most, max: most })),
      );
      // Half a place is none.
      latitude.oninput = longitude.oninput = () => (latitude.required = longitude.required = Boolean(latitude.value || longitude.value));
      const locate = () =>
        navigator.geolocation.getCurrentPosition(
          ({ coords }) => ([latitude.value, longitude.value] = [coords.latitude.toFixed(4), coords.longitude.toFixed(4)]),
          (error) => say(`No position: ${error.message}`, true),
        );
      byId("fields").append(make("button", { type: "button", onclick: locate }, "Where I am"));
    }
  }
}

// The form is read and emptied at once, so whatever is entered next belongs to the next specimen.
function submit(event) {
  event.preventDefault();
  const given = [...document.querySelectorAll(".context")].filter((input) => input.value);
  const context = Object.fromEntries(given.map((input) => [input.name, input.value]));
  const files = [...chosen.keys()];
  const observations = byId("together").checked ? [files] : files.map((file) => [file]);
  if (observations[0].length > model.limits.photos) {
    return say(`One specimen may have ${model.limits.photos} photos. Remove some.`, true);
  }
  const taken = new Set([...shown.values()].map(({ id }) => id));
  const [ids, batch] = [newIds(byId("sample").value.trim(), observations.length, taken), Date.now()];
  const cards = observations.map((photos, place) => start({ id: ids[place], batch, photos, context }));
  byId("results").prepend(...cards);
  makeCurrent(cards[0]);
  cards[0].focus();
  byId("sample").value = "";
  byId("together").checked = false;
  chosen.clear();
  choose([]);
  say("");
}

// Gives the card that stands for a job until it has an answer.
function start(job) {
  const asking = new AbortController();
  const state = make("p", { role: "status" }, "Waiting\u2026");
  const again = make("button", { hidden: true, onclick: () => replace(card, start(job)) }, "Try again");
  const cancel = make("button", { onclick: () => asking.abort() }, "Cancel");
  const names = make("p", { className: "quiet" }, job.photos.map(({ name }) => name).join(", "));
  const card = showCard("section", job.id, names, state, make("div", { className: "row" }, again, cancel));
  asking.signal.onabort = () => replace(card, null);
  shown.set(card, job);

  turn = turn.then(async () => {
    state.textContent = "Identifying\u2026";
    const late = setTimeout(() => (state.textContent = "This is taking long. Wait, or cancel it."), PATIENCE);
    try {
      await identify(job, card, asking.signal);
    } catch (error) {
      Object.assign(state, { textContent: error.message, className: "problem" });
      again.hidden = false;
      card.scrollIntoView({ block: "nearest" });
    }
    clearTimeout(late);
  });
  return card;
}

async function identify(job, waiting, signal) {
  const answer = await backend.identify(job.photos, job.context, signal);
  const pictures = [];
  for (const photo of job.photos) pictures.push(await pictureOf(photo, signal));
  signal.throwIfAborted();
  const record = makeRecord(model, answer, job, pictures);
  waiting.querySelector(".row").hidden = true; // too late to cancel
  try {
    record.key = await store.add(record);
  } catch {
    say(`This device could not keep ${record.id}. Download the records before you leave the page.`, true);
  }
  replace(waiting, show(record, backend.explain && ((asked) => backend.explain(job.photos, job.context, asked))));
}

function show(record, explain) {
  const card = showRecord(record, () => confirm(`Delete the record ${record.id}?`) && remove([card]), explain);
  shown.set(card, record);
  return card;
}

// The new card, if there is one, inherits the keyboard and the printer.
function replace(old, card) {
  const hadFocus = old.contains(document.activeElement);
  old.replaceWith(card ?? "");
  shown.delete(old);
  if (old.matches(".current")) makeCurrent(card);
  if (hadFocus) (card?.querySelector("h2") ?? card)?.focus();
  count();
}

const recordCards = () => [...shown.keys()].filter((card) => shown.get(card).row);

function count() {
  const { length } = recordCards();
  byId("kept").hidden = !length;
  byId("count").textContent = `${length} record${length === 1 ? "" : "s"} on this device`;
}

async function remove(cards) {
  for (const card of cards) {
    if (shown.get(card).key) await store.remove(shown.get(card).key);
    replace(card, null);
  }
}

// Another tab may have added records, and the device may have failed to keep some of this one's.
async function download() {
  const unkept = recordCards().map((card) => shown.get(card)).filter(({ key }) => !key);
  const href = URL.createObjectURL(store.csv([...(await store.all().catch(() => [])), ...unkept]));
  make("a", { href, download: `keyout-${localTime(new Date()).slice(0, 10)}.csv` }).click();
}

async function restore() {
  const records = await store.all();
  byId("results").append(...records.sort((a, b) => b.batch - a.batch).map((record) => show(record)));
  makeCurrent(byId("results").firstElementChild);
  count();
}

byId("take").onclick = () => byId("camera").click();
byId("choose").onclick = () => byId("files").click();
byId("camera").onchange = byId("files").onchange = ({ target }) => {
  choose(target.files);
  target.value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  choose(event.dataTransfer.files);
};
document.onpaste = (event) => choose(event.clipboardData.files);
byId("form").onsubmit = submit;
byId("files").accept = backend.accepted;
byId("download").onclick = download;
byId("clear").onclick = () => confirm(`Delete all ${byId("count").textContent}?`) && remove(recordCards());
window.onbeforeunload = (event) => {
  if (chosen.size || [...shown.values()].some(({ key }) => !key)) event.preventDefault();
};

const unkept = await restore().catch(() => "This browser keeps no records. Download them before you leave the page.");
try {
  model = await backend.load();
  const [first] = model.questions;
  const promise = first?.promise ? `, at most ${+(100 * first.promise.max_error).toFixed(1)}% of answers wrong` : "";
  if (first) byId("about").textContent = `${first.names.at(-1).filter(Boolean).length} names${promise}`;
  byId("to-review").hidden = !model.review;
  const crops = model.crops && "This model needs photos that are cut close round one animal.";
  byId("caveats").append(...[unkept, crops, ...model.caveats].filter(Boolean).map((text) => make("p", {}, text)));
  addFields();
  choose([]);
  say(model.notice ?? "");
} catch (error) {
  say(error.message, true);
}
