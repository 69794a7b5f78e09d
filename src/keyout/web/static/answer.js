// One answer as a card, which prints as a record.
import { make, percent } from "./page.js";

function line(label, name, share, className = "") {
  const measure = share == null ? [] : [make("meter", { value: share, ariaHidden: true }), make("span", {}, percent(share))];
  return make("tr", { className }, make("th", { scope: "row" }, label), make("td", {}, name), make("td", { className: "share" }, measure));
}

function lineage(model, answer, ranks) {
  const reached = ranks.indexOf(answer.rank);
  const rows = ranks.map((rank, depth) => {
    const [name, kind] = [answer[`best_${rank}`], depth === reached ? "answer" : depth > reached ? "guess" : ""];
    const shown = kind === "guess" && name !== answer.answer ? `${name}?` : name;
    return name && line(rank, shown, answer[`best_${rank}_p`], kind);
  });
  for (const { ranks: [name] } of model.questions.filter((question) => question.is_trait)) {
    const unsure = answer[name] === "unknown";
    rows.push(line(name, unsure ? `unknown (${answer[`best_${name}`]}?)` : answer[name], answer[`${name}_p`]));
  }
  for (const { name } of model.flags) rows.push(line(name, answer[name] ? "yes" : "no", answer[`${name}_p`]));
  for (const { name } of model.numbers) {
    const [value, low, high] = ["", "_low", "_high"].map((end) => +answer[name + end].toPrecision(3));
    rows.push(line(name, `${value} (${low} to ${high})`));
  }
  return make("table", {}, rows);
}

function record(model, answer, context, sample) {
  const facts = [["Sample", sample || "-"], ["Time", new Date().toISOString()], ...Object.entries(context)];
  for (const { ranks, names, promise, dials, measured_error: errors } of model.questions) {
    const allowed = promise && `At most ${+(100 * promise.max_error).toFixed(1)}% of the answers at each rank are wrong`;
    facts.push([`Promise, ${ranks.at(-1)}`, promise ? `${allowed}, with up to ${Math.round(100 * promise.unseen)}% unseen species.` : "None."]);
    let offset = 0;
    ranks.forEach((rank, depth) => {
      const taxon = names[depth].indexOf(answer[`best_${rank}`]);
      const needed = dials.thresholds[offset + taxon];
      const measured = errors[rank] == null ? "not measured" : `${(100 * errors[rank]).toFixed(1)}%`;
      const threshold = needed > 1 ? "never named" : `threshold ${needed?.toFixed(3)}`;
      if (taxon >= 0) facts.push([rank, `confidence ${answer[`best_${rank}_p`] ?? answer[`${rank}_p`]}; ${threshold}; error ${measured}`]);
      offset += names[depth].length;
    });
  }
  for (const { name, sha256 } of answer.photos) facts.push(["Photo", `${name}, SHA-256 ${sha256}`]);
  facts.push(["Model", `${model.model_hash}, made by Keyout ${model.keyout}`]);
  const rows = facts.map(([label, text]) => make("tr", {}, make("th", { scope: "row" }, label), make("td", {}, text)));
  return make("details", { className: "record" }, make("summary", {}, "Record"), make("table", {}, rows));
}

export function showAnswer(model, answer, photos, context, sample, explain) {
  const ranks = model.questions.find((question) => !question.is_trait)?.ranks ?? [];
  const pictures = photos.map((file) => make("img", { src: URL.createObjectURL(file), alt: file.name }));
  const unread = Object.entries(answer).every(([name, value]) => value === null || /^(image|observation|problem|photos|alternatives)$/.test(name));
  const title = unread ? photos[0].name : answer.answer === "unknown" ? "Unknown" : (answer.answer ?? "Traits");
  const card = make("article", { className: "card" }, make("h2", { tabIndex: -1 }, title));
  const problem = answer.problem && make("p", { className: "problem" }, `Could not be read: ${answer.problem}.`);
  if (unread) return make("article", { className: "card" }, card.firstChild, problem);

  const sure = answer.rank ? `${answer.rank}, ${percent(answer.confidence)} sure` : answer.answer === "unknown" && "Not sure enough at any rank.";
  const deeper = answer.rank && answer.rank !== ranks.at(-1) && `the ${ranks.at(-1)} is a guess`;
  const remarks = [answer.note && `Note: ${answer.note}.`, answer.also && `Also seen: ${answer.also}.`];
  const others = answer.alternatives.slice(1).filter(({ p }) => p >= 0.005);
  const [maps, facts] = [make("div"), record(model, answer, context, sample)];
  const unrelated = answer.note === "unlike any training photo";

  async function showMaps({ target }) {
    target.disabled = true;
    maps.replaceChildren(make("p", { className: "quiet", role: "status" }, "Hiding one part after another\u2026"));
    try {
      const found = await explain(photos[0], context);
      maps.replaceChildren(
        ...found.map(({ caption, image }) => make("figure", {}, make("img", { src: image, alt: caption }), make("figcaption", {}, `${caption}: amber speaks for, and blue against.`))),
      );
    } catch (error) {
      maps.replaceChildren(make("p", { className: "problem" }, error.message));
      target.disabled = false;
    }
  }

  function print() {
    document.querySelector(".printing")?.classList.remove("printing");
    card.classList.add("printing");
    facts.open = true;
    window.print();
  }

  const parts = [
    make("p", { className: "quiet" }, [answer.common_name, sure, deeper].filter(Boolean).join(" \u00b7 ")),
    make("div", { className: "strip" }, pictures),
    !unrelated && lineage(model, answer, ranks),
    ...remarks.map((text) => text && make("p", { className: "problem" }, text)),
    problem,
    others.length && !unrelated && make("p", { className: "quiet" }, `If it is a known one, it could also be ${others.map(({ name, p }) => `${name} (${percent(p)})`).join(", ")}`),
    maps,
    facts,
    make("div", { className: "row" }, explain && make("button", { onclick: showMaps }, "Show why"), make("button", { onclick: print }, "Print or save the record")),
  ];
  card.append(...parts.filter(Boolean));
  return card;
}
