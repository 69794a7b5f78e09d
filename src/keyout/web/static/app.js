// The page to identify with.
import * as backend from "./backend.js";
import { byId, make, say } from "./page.js";
import { showAnswer } from "./answer.js";

let chosen = [];
let model;

function choose(files) {
  chosen.push(...files);
  byId("chosen").replaceChildren(
    ...chosen.map((file, index) =>
      make(
        "button",
        { type: "button", ariaLabel: `Remove ${file.name}`, onclick: () => { chosen.splice(index, 1); choose([]); } },
        make("img", { src: URL.createObjectURL(file), alt: file.name, onload: (e) => URL.revokeObjectURL(e.target.src) }),
      ),
    ),
  );
  byId("chosen").hidden = !chosen.length;
  byId("together-row").hidden = chosen.length < 2;
  byId("identify").disabled = !chosen.length || !model;
}

function field(name, input) {
  input.name = name;
  input.classList.add("context");
  byId("fields").append(make("label", {}, name[0].toUpperCase() + name.slice(1).replaceAll("_", " "), input));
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
      const locate = () =>
        navigator.geolocation.getCurrentPosition(
          ({ coords }) => ([latitude.value, longitude.value] = [coords.latitude.toFixed(4), coords.longitude.toFixed(4)]),
          (error) => say(`No position: ${error.message}`, true),
        );
      byId("fields").append(make("button", { type: "button", onclick: locate }, "Where I am"));
    }
  }
}

async function identify(event) {
  event.preventDefault();
  const given = [...document.querySelectorAll(".context")].filter((input) => input.value);
  const context = Object.fromEntries(given.map((input) => [input.name, input.value]));
  const observations = byId("together").checked ? [[...chosen]] : chosen.map((file) => [file]);
  const batch = make("div");
  byId("results").prepend(batch);
  byId("identify").disabled = true;
  try {
    for (const [index, photos] of observations.entries()) {
      say(`Identifying${observations.length > 1 ? ` ${index + 1} of ${observations.length}` : ""}\u2026`);
      await new Promise((resolve) => setTimeout(resolve)); // lets that be drawn
      const answer = await backend.identify(photos, context);
      batch.append(showAnswer(model, answer, photos, context, byId("sample").value, backend.explain));
      chosen = chosen.filter((file) => !photos.includes(file));
    }
    byId("sample").value = ""; // the next specimen must not inherit it
    byId("together").checked = false;
    say("");
    batch.querySelector("h2").focus();
  } catch (error) {
    say(error.message, true);
  }
  choose([]);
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
byId("form").onsubmit = identify;

try {
  model = await backend.load();
  const [first] = model.questions;
  const promise = first?.promise ? `, at most ${+(100 * first.promise.max_error).toFixed(1)}% of answers wrong` : "";
  if (first) byId("about").textContent = `${first.names.at(-1).filter(Boolean).length} classes${promise}`;
  byId("to-review").hidden = !model.review;
  addFields();
  choose([]);
  const crops = model.crops ? "This model needs photos that are cut close round one animal." : "";
  say([model.notice, crops, ...model.caveats].filter(Boolean).join(" "));
} catch (error) {
  say(error.message, true);
}
