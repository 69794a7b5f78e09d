// The labelling page. It holds no state that matters: the server's table does.
import { byId, make } from "./page.js";
import * as tiles from "./review.tiles.js";
import * as words from "./review.words.js";

const POLL = 300; // milliseconds, while there is nothing to show
const SLOW_POLL = 2000;
const NOTHING = { kind: "done", question: "", remark: "", tiles: [], proposed: "", keys: [] };
const history = [];
let view = "label";
let screen = NOTHING;
let progress = null;
let modelNames = [];
let listedFrom = 0;
let numberKeys = [];
let enterKey = null;
let busy = false;
let timer = 0;

async function request(path, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`review/${path}`, body && post).catch(() => {
    throw new Error("Keyout can't be reached. Start it again with the same command, and carry on here.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  const error = new Error(answer?.detail ?? `The server answered ${response.status}.`);
  throw Object.assign(error, { choices: answer?.choices, isStale: response.status === 409 });
}

function say(text, className = "quiet") {
  Object.assign(byId("status"), { textContent: text, className });
}

// One thing at a time, and nothing until the photos are on the screen: no unseen photo gets a label.
async function alone(work) {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = "true";
  clearTimeout(timer);
  try {
    await work();
  } catch (error) {
    say(error.message, "problem");
  }
  busy = false;
  document.body.ariaBusy = "false";
  const isWaiting = screen.kind === "wait" || progress?.outcome?.state === "running";
  if (isWaiting) timer = setTimeout(() => alone(next), POLL);
  else if (progress?.embedded < progress?.total) timer = setTimeout(watch, SLOW_POLL);
}

// Keeps the count moving, and leaves the photos alone.
async function watch() {
  const latest = await request("progress").catch(() => null);
  if (!latest || busy) return;
  if (view === "finish") return alone(next);
  showProgress(latest);
  clearTimeout(timer);
  if (latest.embedded < latest.total) timer = setTimeout(watch, SLOW_POLL);
}

// The second click of a double click would land on the next screen.
const once = (action) => (event) => event.detail < 2 && action();
const button = (text, action, className = "", key = "") =>
  make("button", { type: "button", className, onclick: once(action) }, key && make("kbd", {}, key), text);

function open(name, search = "") {
  return alone(() => {
    [view, listedFrom, byId("search").value] = [name, 0, search];
    say("");
    return next();
  });
}

async function next(bulkOf = "") {
  if (view === "change") return showListing();
  const mode = view === "finish" ? "label" : view;
  const answer = await request(`next?${new URLSearchParams({ mode, bulk_of: bulkOf })}`);
  showProgress(answer.progress);
  if (view !== "finish") return show(answer.screen);
  const [question, ...lines] = words.finishing(progress);
  return show({ ...NOTHING, question, remark: lines.join("\n") });
}

async function showListing() {
  const search = byId("search").value;
  const found = await request(`decisions?${new URLSearchParams({ search, start: listedFrom })}`);
  showProgress(await request("progress"));
  const turn = (from) => () => alone(() => ((listedFrom = from), next()));
  const end = listedFrom + found.tiles.length;
  const name = progress.classes.find((own) => own.name === search.trim())?.name;
  const steps = [
    name && button(`Rename or merge ${name}`, () => askNewName(name)),
    listedFrom > 0 && button("Latest", turn(0)),
    end < found.total && button("Earlier", turn(end)),
  ];
  const question = found.total ? `${listedFrom + 1} to ${end} of ${found.total} decisions` : "No decision was found.";
  const remark = found.total ? "Click the ones to change, and give their name." : "";
  const keys = progress.classes.slice(0, 9).map((own) => own.name);
  await show({ ...NOTHING, kind: "list", question, remark, tiles: found.tiles, keys }, steps);
}

function showProgress(latest) {
  progress = latest;
  const { total, decided, sure, classes, problem } = progress;
  byId("progress").textContent = words.howFar(progress);
  byId("bar-decided").style.width = `${(100 * decided) / (total || 1)}%`;
  byId("bar-sure").style.width = `${(100 * sure) / total}%`;
  byId("views").hidden = !progress.spot_check;
  byId("names-in-use").hidden = !classes.length;
  byId("classes").replaceChildren(...classes.toSorted((a, b) => a.name.localeCompare(b.name)).map(classRow));
  const names = new Set([...classes.map((own) => own.name), ...modelNames]);
  byId("names").replaceChildren(...[...names].map((name) => new Option(name)));
  if (problem) say(problem, "problem");
}

function classRow({ name, labelled, sure }) {
  const confirm = () => alone(() => ((view = "label"), next(name)));
  return make(
    "li",
    {},
    button(name, () => open("change", name), "name"),
    sure > 0 && button(`confirm ${sure}`, confirm, "sure"),
    make("span", {}, labelled),
  );
}

async function show(latest, steps = null) {
  screen = latest;
  const { kind } = screen;
  const isEmpty = !screen.tiles.length;
  for (const tab of byId("views").children) tab.ariaPressed = String(tab.value === view);
  byId("work").className = isEmpty ? "text" : "";
  byId("question").textContent = screen.question;
  byId("remark").textContent = kind === "check" ? `${screen.remark} ${words.checked(progress.spot_check)}` : screen.remark;
  byId("search").hidden = view !== "change";
  const hidden = {
    name: isEmpty,
    save: isEmpty,
    remove: isEmpty,
    blank: isEmpty || kind === "finding",
    unknown: isEmpty || kind === "finding",
    skip: isEmpty || kind === "list",
    clear: isEmpty || kind !== "list",
    swap: screen.tiles.length < 2 || kind === "finding",
  };
  for (const [id, isHidden] of Object.entries(hidden)) byId(id).hidden = isHidden;
  byId("undo").disabled = !history.length;
  showKeys();
  showAdvice();
  byId("steps").replaceChildren(...(steps ?? nextSteps()).filter(Boolean));
  if (document.activeElement !== byId("search") && !byId("name").value) byId("question").focus();
  await tiles.showTiles(screen.tiles, { list: "choosing", finding: "fixed" }[kind] ?? "asking");
}

function showKeys() {
  const { kind, proposed, keys } = screen;
  if (kind === "finding") {
    const accept = proposed && ["Accept", () => decide("accept")];
    return setKeys(accept, [[proposed ? "Reject" : "Keep it as it is", () => decide("reject")]]);
  }
  const name = (text) => () => decide("name", text);
  setKeys(proposed && [`Yes, ${proposed}`, name(proposed)], keys.map((own) => [own, name(own)]));
}

// Each is a text and its action.
function setKeys(onEnter, onNumbers) {
  [enterKey, numberKeys] = [onEnter?.[1], onNumbers.map(([, action]) => action)];
  const numbered = onNumbers.map(([text, action], place) => button(text, action, "", place + 1));
  byId("keys").replaceChildren(...(onEnter ? [button(...onEnter, "go", "Enter")] : []), ...numbered);
  tiles.fit();
}

function showAdvice() {
  const { advice, spot_check: check } = progress;
  const advised = {
    "spot-check": () => [
      `The model is sure of most of the rest. Check ${check.needed - check.checked} at random, and it can answer for them.`,
      button("Start the spot check", () => open("spot-check"), "go"),
    ],
    finish: () => ["That is enough to measure the error.", button("Go to Finish", () => open("finish"), "go")],
  }[advice];
  const isShown = advised && advice !== view && view !== "change" && screen.tiles.length > 0;
  byId("advice").hidden = !isShown;
  if (isShown) byId("advice").replaceChildren(...advised());
}

function nextSteps() {
  if (screen.kind !== "done" || progress.outcome?.state === "running") return [];
  const finish = () => alone(async () => (await request("finish", {}), (view = "finish"), next()));
  const again = () => alone(async () => (await request("show-skipped", {}), (view = "label"), next()));
  const isReady = progress.advice === "finish" && progress.outcome?.state !== "done";
  const hasLeft = view === "finish" && words.leftOf(progress) > 0;
  if (isReady) enterKey = finish;
  return [
    isReady && button("Write the model and the final table", finish, "go", "Enter"),
    progress.skipped > 0 && button(`Show the ${progress.skipped} skipped`, again),
    hasLeft && button("Check a random sample", () => open("spot-check")),
    hasLeft && button("Label more", () => open("label")),
  ];
}

function decide(action, name = "") {
  if (busy || !screen.tiles.length) return;
  const chosen = tiles.chosen().filter((tile) => !tile.id.endsWith("-other"));
  if (!chosen.length) return say("No photo is chosen. Click one first.", "problem");
  if (action !== "skip" && view !== "change" && tiles.scrollOn()) return say("Here are the rest. Look, then decide again.");
  save("decisions", "name", {
    action,
    name,
    mode: view,
    items: Object.fromEntries(chosen.map((tile) => [tile.id, tile.seen])),
    taken_out: view === "label" ? tiles.takenOut().map((tile) => tile.id) : [],
    said: screen.proposed,
  });
}

function askNewName(old) {
  const name = prompt(`A new name for ${old}. Give another class's name to merge the two.`, old)?.trim();
  if (name && name !== old) save("rename", "new", { old, new: name });
}

// `field` is the one of `body` that holds a typed name, which the server may ask about.
function save(path, field, body) {
  return alone(async () => {
    try {
      const { message, undo } = await request(path, body);
      history.push({ token: undo, view, screen });
      byId("name").value = "";
      if (path === "rename") byId("search").value = "";
      say(message);
    } catch (error) {
      if (error.choices) return askAbout(error, ({ name, as_typed }) => save(path, field, { ...body, [field]: name, as_typed }));
      say(`Not saved. ${error.message}`, "problem");
      if (!error.isStale) return;
    }
    await next();
  });
}

function askAbout({ message, choices }, choose) {
  say(message, "question");
  setKeys(null, choices.map((choice) => [choice.text, () => choose(choice)]));
  byId("name").value = "";
  byId("question").focus();
}

// Back to the very screen that the decision was made on.
function undo() {
  if (!history.length) return;
  alone(async () => {
    const last = history.at(-1);
    await request("undo", { token: last.token });
    history.pop();
    view = last.view;
    say("Taken back.");
    if (view === "change") return next();
    showProgress(await request("progress"));
    await show(last.screen);
  });
}

const ACTIONS = {
  blank: () => decide("name", "blank"),
  unknown: () => decide("name", "unknown"),
  skip: () => decide("skip"),
  clear: () => decide("clear"),
  remove: () => decide("remove"),
  swap: tiles.swap,
  undo,
};
const unlessHidden = (id) => () => byId(id).hidden || ACTIONS[id]();

// No letter is a shortcut, so that a name can be typed at any time.
const KEYS = {
  0: unlessHidden("blank"),
  "?": unlessHidden("unknown"),
  ".": unlessHidden("skip"),
  Delete: unlessHidden("remove"),
  "*": unlessHidden("swap"),
  "+": tiles.viewCurrent,
  "=": tiles.viewCurrent,
  Enter: () => enterKey?.(),
  ArrowLeft: () => tiles.moveFocus(-1),
  ArrowRight: () => tiles.moveFocus(1),
  ArrowUp: () => tiles.moveFocus(-tiles.columnCount()),
  ArrowDown: () => tiles.moveFocus(tiles.columnCount()),
};
const closeViewer = () => byId("viewer").close();
const VIEWER_KEYS = { ArrowLeft: () => tiles.stepFrame(-1), ArrowRight: () => tiles.stepFrame(1), "+": closeViewer, "=": closeViewer };

function actionOf({ key, target, ctrlKey, metaKey, altKey }) {
  if (tiles.isViewing()) return VIEWER_KEYS[key];
  if (key === "Escape") return () => ((byId("name").value = ""), byId("question").focus(), screen.tiles.length && showKeys());
  if (target.matches("input")) return null;
  if (ctrlKey || metaKey || altKey) return key === "z" && !altKey ? undo : null;
  if (key === "Enter" && target.matches("button:not(.photo)")) return null;
  if (/^[1-9]$/.test(key)) return numberKeys[key - 1];
  if (/^\p{L}$/u.test(key)) byId("name").focus();
  return KEYS[key];
}

document.onkeydown = (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();
};
for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = once(action);
for (const tab of byId("views").children) tab.onclick = () => open(tab.value);
byId("other").onsubmit = (event) => {
  event.preventDefault();
  const name = byId("name").value.trim();
  if (name) decide("name", name);
};
byId("search").oninput = function search() {
  if (busy) return setTimeout(search, POLL);
  listedFrom = 0;
  alone(next);
};

alone(async () => {
  modelNames = await request("names");
  await next();
});
