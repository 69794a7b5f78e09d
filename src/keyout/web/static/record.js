// A record: an answer with all that shaped it, in words. It must outlive the model that gave it.
import { percent } from "./page.js";

const NO_SUBJECT = ["unlike any training photo", "no animal was found", "by the detector"];
const NOT_COLUMNS = ["image", "observation", "photos", "alternatives"];
const exactly = (share) => `${+(100 * share).toFixed(1)}%`;
export const heading = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

// ISO 8601 by this device's clock, such as 2024-03-31T14:05:09+02:00.
export function localTime(when) {
  const ahead = -when.getTimezoneOffset();
  const clock = (minutes) => new Date(6e4 * minutes).toISOString();
  return `${clock(when / 6e4 + ahead).slice(0, 19)}${ahead < 0 ? "-" : "+"}${clock(Math.abs(ahead)).slice(11, 16)}`;
}

// An id for each of `count` records, none of them `taken`. With none typed, the time serves.
export function newIds(typed, count, taken) {
  const stem = typed || localTime(new Date()).slice(2, 19).replace(/[-:]/g, "").replace("T", "-");
  if (count === 1 && !taken.has(stem)) return [stem];
  const ids = [];
  for (let number = taken.has(stem) ? 2 : 1; ids.length < count; number++) {
    if (!taken.has(`${stem}-${number}`)) ids.push(`${stem}-${number}`);
  }
  return ids;
}

export function makeRecord(model, answer, { id, batch, context }, pictures) {
  const time = localTime(new Date());
  const columns = Object.fromEntries(Object.entries(answer).filter(([name]) => !NOT_COLUMNS.includes(name)));
  const isRead = Object.entries(columns).some(([name, value]) => name !== "problem" && value !== null);
  const hasSubject = isRead && !NO_SUBJECT.includes(answer.note);
  const ranks = model.questions.find((question) => !question.is_trait)?.ranks ?? [];
  const used = contextUsed(model, context, answer.photos);
  return {
    id,
    batch,
    hasSubject,
    title: !isRead ? answer.photos[0].name : answer.answer === "unknown" ? "Unknown" : (answer.answer ?? "Traits"),
    summary: summary(answer, ranks, hasSubject),
    photos: answer.photos.map((photo, place) => ({ ...photo, picture: pictures[place] })),
    lines: hasSubject ? [...lineage(answer, ranks), ...traits(model, answer)] : [],
    warnings: warnings(answer),
    others: hasSubject ? others(answer) : "",
    facts: [
      ["Sample", id],
      ["Identified", `${time.slice(0, 10)} at ${time.slice(11, 19)} (UTC${time.slice(19)})`],
      ...used.map(({ name, value, source }) => [heading(name), value == null ? "not given" : `${value} (${source})`]),
      ...(model.checklist ? [["Checklist", checklist(model.checklist)]] : []),
      ...(hasSubject ? model.questions.flatMap((question) => grounds(question, answer)) : []),
      ...model.caveats.map((caveat) => ["Caveat", caveat]),
      ...answer.photos.map(({ name, sha256 }) => ["Photo", `${name}, SHA-256 ${sha256}`]),
      ["Model", `${model.model_hash}, made by Keyout ${model.keyout}`],
    ],
    row: {
      sample: id,
      identified: time,
      ...columns,
      ...Object.fromEntries(used.map(({ name, value }) => [name, value])),
      checklist: model.checklist?.name,
      files: answer.photos.map(({ name }) => name).join("; "),
      sha256: answer.photos.map(({ sha256 }) => sha256).join("; "),
      model: model.model_hash,
    },
  };
}

function contextUsed(model, context, photos) {
  return model.context.flatMap(({ name, kind }) =>
    (kind === "place" ? ["latitude", "longitude"] : [name]).map((field) => {
      if (Object.hasOwn(context, field)) return { name: field, value: context[field], source: "as entered" };
      const tag = { place: field, season: "date" }[kind];
      const value = photos.map((photo) => photo[tag]).find((own) => own != null);
      return { name: field, value: kind === "place" ? value?.toFixed(5) : value, source: "from the photo" };
    }),
  );
}

function checklist({ name, region, ruled_out: count }) {
  return `${name}${region ? `, ${region}` : ""}: it rules out ${count} of the model's names.`;
}

function summary(answer, ranks, hasSubject) {
  const named = answer.rank && `${answer.rank}, ${percent(answer.confidence)} sure`;
  const unsure = hasSubject && answer.answer === "unknown" && "Not sure enough at any rank";
  const deeper = answer.rank && answer.rank !== ranks.at(-1) && `the ${ranks.at(-1)} is a guess`;
  const second = answer.second != null && `clearest at ${answer.second} s`;
  return [answer.common_name, named || unsure, deeper, second].filter(Boolean).join(" \u00b7 ");
}

function warnings({ why, note, also, problem }) {
  return [
    why && why !== note && `Why: ${why}.`,
    note && `Note: ${note}.`,
    also && `Also seen: ${also}.`,
    problem && `Could not be read: ${problem}.`,
  ].filter(Boolean);
}

function others({ candidates, alternatives }) {
  if (candidates) return `If it is a species that the model knows, it should be one of: ${candidates.replaceAll(";", ",")}.`;
  const likely = alternatives.slice(1).filter(({ p }) => p >= 0.005);
  return likely.length ? `It could also be ${likely.map(({ name, p }) => `${name} (${percent(p)})`).join(", ")}.` : "";
}

function lineage(answer, ranks) {
  const reached = ranks.indexOf(answer.rank);
  return ranks.flatMap((rank, depth) => {
    const [name, kind] = [answer[`best_${rank}`], depth === reached ? "answer" : depth > reached ? "guess" : ""];
    const text = kind === "guess" && name !== answer.answer ? `${name}?` : name;
    return name ? [{ label: rank, text, share: answer[`best_${rank}_p`], kind }] : [];
  });
}

function traits(model, answer) {
  const line = (name, text) => ({ label: name, text, share: answer[`${name}_p`] });
  const categories = model.questions.filter((question) => question.is_trait).map(({ ranks }) => ranks[0]);
  return [
    ...categories.map((name) => line(name, answer[name] === "unknown" ? `unknown (${answer[`best_${name}`]}?)` : answer[name])),
    ...model.flags.map(({ name }) => line(name, answer[name] ? "yes" : "no")),
    ...model.numbers.map(({ name }) => {
      const [value, low, high] = ["", "_low", "_high"].map((end) => +answer[name + end].toPrecision(3));
      return { label: name, text: `${value} (${low} to ${high})` };
    }),
  ];
}

// For each rank, why it was named or not. A measured error belongs only to ranks that were named.
function grounds({ ranks, names, is_trait, promise, dials, measured_error: errors }, answer) {
  const deepest = ranks.at(-1);
  const isTopNamed = (is_trait ? answer[deepest] : answer.answer) !== "unknown";
  const reached = !isTopNamed ? -1 : !is_trait && answer.rank ? ranks.indexOf(answer.rank) : ranks.length - 1;
  const rows = ranks.flatMap((rank, depth) => {
    const [name, sure] = [answer[`best_${rank}`], answer[is_trait ? `${rank}_p` : `best_${rank}_p`]];
    if (!name) return [];
    const needed = dials.thresholds[names.slice(0, depth).flat().length + names[depth].indexOf(name)];
    const threshold = needed > 1 ? "This model never gives that name." : `The threshold for naming it is ${exactly(needed)}.`;
    const tested = errors[rank] == null ? "" : ` In tests, ${exactly(errors[rank])} of the names given at this rank were wrong.`;
    const stated = `${name}, ${sure > 0.99 ? percent(sure) : exactly(sure)} sure.`;
    if (depth > reached) return [[heading(rank), `Not named. The best guess is ${stated} ${threshold}`]];
    return [[heading(rank), `Named: ${stated} ${depth === reached ? threshold + tested : ""}`]];
  });
  const allowed = promise && `On average, at most ${exactly(promise.max_error)} of the names given at each rank are wrong`;
  const terms = promise && `${allowed}, if up to ${exactly(promise.unseen)} of the photos show species that the model never saw.`;
  return [...rows, ["Promise", terms || `None is made for ${deepest}.`]];
}
