// The page to review with. It holds no state that matters: the server's table does.
import { ask, byId, make, say } from "./page.js";

let [mode, skip, busy] = ["doubt", 0, false];
let shown = { items: [], guesses: [] };
const history = [];
const tiles = () => [...byId("group").children];
const isOn = (tile) => tile.ariaPressed === "true";

function tile({ item, photos, answer, name }, large) {
  const pictures = photos.slice(0, large ? 4 : 1).map((number) => make("img", { src: `review/photos/${number}?large=${large}`, alt: name }));
  const button = make("button", { ariaPressed: "true", value: item, title: name }, make("span", {}, pictures), make("small", {}, large ? name : answer));
  button.onclick = () => (button.ariaPressed = String(!isOn(button) || tiles().length === 1));
  return button;
}

function progress({ decided, total, table, spot_check: found }) {
  if (mode === "doubt" || !found) return `${decided} of ${total} decided, in ${table}.`;
  if (!found.checked) return "A random sample of the model's answers, to see how often they really are wrong.";
  const [rate, low, high] = [found.wrong / found.checked, ...found.interval].map((share) => (100 * share).toFixed(1));
  return `${found.wrong} wrong of ${found.checked} checked: ${rate}% (95% interval ${low} to ${high}%).`;
}

async function next() {
  shown = await ask(`review/next?mode=${mode}&skip=${skip}`);
  const { items, guesses } = shown;
  const [first] = items;
  const several = "Click a photo, or press space on it, to take it out of the decision. O keeps that one alone.";
  byId("progress").textContent = progress(shown);
  byId("spot-check").hidden = !shown.spot_check;
  byId("question").textContent = !first
    ? "Nothing is left here."
    : items.length > 1
      ? `${items.length} that look alike`
      : first.remark ? "Is the label right?" : `The model said: ${first.answer}`;
  byId("remark").textContent = items.length > 1 ? several : (first?.remark ?? (skip ? "Reload the page to see what you skipped." : ""));
  byId("group").className = items.length < 3 ? "few" : "";
  byId("group").replaceChildren(...items.map((item) => tile(item, items.length < 3)));
  byId("guesses").replaceChildren(
    ...guesses.map((name, place) => make("button", { className: place ? "" : "go", onclick: () => decide(name) }, make("kbd", {}, place + 1), name)),
  );
  byId("choices").hidden = !first && !history.length;
  byId("undo").disabled = !history.length;
}

// One thing at a time, so that a key held down can't label photos that were never on the screen.
async function alone(work) {
  if (busy) return;
  busy = true;
  try {
    await work();
    await next();
  } catch (error) {
    say(error.message, true);
  }
  busy = false;
}

function save(items, name) {
  const body = JSON.stringify({ items, name, spot_check: mode === "spot-check" && !!name });
  return ask("review/decisions", { method: "POST", headers: { "content-type": "application/json" }, body }).catch((error) => {
    throw new Error(`Not saved. ${error.message}`);
  });
}

function decide(name) {
  const items = tiles().filter(isOn).map((own) => +own.value);
  if (!name || !items.length) return;
  alone(async () => {
    const { saved } = await save(items, name);
    history.push(items);
    byId("name").value = "";
    byId("name").blur();
    say(`Saved: ${saved} ${saved > 1 ? "photos" : "photo"} ${name === "remove" ? "left out" : `as ${name}`}.`);
  });
}

byId("other").onsubmit = (event) => {
  event.preventDefault();
  decide(byId("name").value.trim());
};
byId("skip").onclick = () => alone(() => (skip += 1));
byId("remove").onclick = () => decide("remove");
byId("undo").onclick = () =>
  alone(async () => {
    await save(history.at(-1), "");
    history.pop();
    say("Taken back.");
  });
for (const name of ["doubt", "spot-check"]) {
  byId(name).onclick = () =>
    alone(() => {
      byId(mode).ariaPressed = "false";
      byId(name).ariaPressed = "true";
      [mode, skip] = [name, 0];
    });
}

document.onkeydown = (event) => {
  if (event.key === "Escape") byId("name").blur();
  if (event.target === byId("name") || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const place = tiles().indexOf(document.activeElement);
  const actions = {
    n: () => byId("name").focus(),
    s: () => byId("skip").click(),
    r: () => byId("remove").click(),
    u: () => byId("undo").click(),
    o: () => tiles().forEach((own, index) => (own.ariaPressed = String(index === Math.max(place, 0)))),
    arrowright: () => tiles()[place + 1]?.focus(),
    arrowleft: () => tiles()[place - 1]?.focus(),
  };
  const action = /^[1-5]$/.test(event.key) ? () => decide(shown.guesses[event.key - 1]) : actions[event.key.toLowerCase()];
  if (action) {
    event.preventDefault();
    action();
  }
};

alone(async () => {
  const [taxon] = (await ask("model")).questions;
  byId("names").replaceChildren(...taxon.names.toReversed().flat().filter(Boolean).map((name) => new Option(name)));
});
