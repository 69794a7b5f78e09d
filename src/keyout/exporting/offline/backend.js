// Answers from the model's own graphs, run in the page. Nothing leaves the device.
import * as ort from "./ort.wasm.min.js";
import { pixelsOf } from "./pixels.js";

const here = (name) => new URL(name, import.meta.url).href;
ort.env.wasm.wasmPaths = { mjs: here("ort-wasm-simd-threaded.js"), wasm: here("ort-wasm-simd-threaded.wasm") };
ort.env.wasm.numThreads = 1;

export const explain = null; // a heat map is a few hundred passes, too many for a phone

let model;
const graphs = {};
const floats = (values, shape) => new ort.Tensor("float32", Float32Array.from(values), shape);
const bools = (values, shape) => new ort.Tensor("bool", Uint8Array.from(values), shape);
const run = (name, arrays) => graphs[name].run(Object.fromEntries(graphs[name].inputNames.map((own) => [own, arrays[own]])));

async function keepForOffline() {
  if (!navigator.serviceWorker) return "This page works offline only if it is opened over HTTPS.";
  // A new export takes over at once, and its graphs must never meet the old one's names.
  if (navigator.serviceWorker.controller) navigator.serviceWorker.oncontrollerchange = () => location.reload();
  const registration = await navigator.serviceWorker.register("worker.js").catch(() => null);
  const worker = !navigator.serviceWorker.controller && (registration?.installing ?? registration?.waiting);
  while (worker && !["activated", "redundant"].includes(worker.state)) {
    await new Promise((resolve) => worker.addEventListener("statechange", resolve, { once: true }));
  }
  navigator.storage?.persist?.();
  const kept = navigator.serviceWorker.controller || registration?.active;
  return kept ? "Ready, with or without a signal." : "The page could not be stored, so it needs a signal to open.";
}

export async function load() {
  const notice = await keepForOffline();
  model = await (await fetch("model.json")).json();
  for (const name of ["head", "decision", ...model.encoders.map((_, number) => `encoder-${number}`)]) {
    graphs[name] = await ort.InferenceSession.create(here(`${name}.onnx`));
  }
  return { ...model, notice };
}

// A column of context as the two numbers that the graphs take.
function code({ name, kind, levels }, context) {
  if (kind === "place") {
    const degrees = [context.latitude, context.longitude].map((own) => Math.round(10 * parseFloat(own)) / 10);
    return degrees.some(isNaN) ? [NaN, NaN] : degrees;
  }
  const text = context[name];
  if (kind === "season") return [(Date.parse(text) - Date.parse(`${text?.slice(0, 4)}-01-01`)) / 864e5 / 366, NaN];
  return [kind === "number" ? parseFloat(text) : levels.includes(text) ? levels.indexOf(text) : NaN, NaN];
}

async function embed(file) {
  const embedding = [];
  for (const [number, { size }] of model.encoders.entries()) {
    const pixels = new ort.Tensor("uint8", await pixelsOf(file, size), [1, size, size, 3]);
    embedding.push(...(await run(`encoder-${number}`, { pixels })).embedding.data);
  }
  return embedding;
}

async function decide(embeddings, context) {
  const [count, coded] = [embeddings.length, model.context.flatMap((column) => code(column, context))];
  const columns = model.context.length;
  const arrays = await run("head", {
    embedding: floats(embeddings.flat(), [count, embeddings[0].length]),
    context: floats(embeddings.flatMap(() => coded), [count, columns, 2]),
  });
  arrays.members = floats(Array(count).fill(1), [1, count]);
  arrays.context = floats(coded, [1, columns, 2]);
  arrays.allowed = bools(model.allowed, [1, model.allowed.length]);
  model.questions.forEach(({ dials }, index) => {
    for (const [name, values] of Object.entries(dials)) {
      const shape = Array.isArray(values[0]) ? [values.length, values[0].length] : [values.length];
      arrays[`${name}_${index}`] = (name === "fixed" ? bools : floats)(values.flat(), shape);
    }
  });
  const found = await run("decision", arrays);
  return (name) => Array.from(found[name].data, Number);
}

// The columns of keyout identify.
function columns(get) {
  const answer = {};
  const tidy = (p) => +p.toFixed(4);
  model.questions.forEach(({ ranks, names, is_trait, outside }, index) => {
    const [[depth], sure] = [get(`depth_${index}`), get(`confidence_${index}`).map(tidy)];
    const best = get(`best_${index}`).map((taxon, rank) => names[rank][taxon] || null);
    const name = best[depth] ?? "unknown";
    ranks.forEach((rank, place) => Object.assign(answer, { [`best_${rank}`]: best[place], [`best_${rank}_p`]: sure[place] }));
    if (is_trait) return Object.assign(answer, { [ranks[0]]: name, [`${ranks[0]}_p`]: sure[0] });
    const likeliest = get(`probabilities_${index}`).map((p, tip) => ({ name: names.at(-1)[tip], p: tidy(p), tip }));
    const others = likeliest.filter((own) => own.name && model.allowed[own.tip]);
    others.sort((a, b) => (b.name === best.at(-1)) - (a.name === best.at(-1)) || b.p - a.p);
    const [known] = get(`known_p_${index}`);
    Object.assign(answer, {
      answer: name,
      rank: outside.includes(name) ? null : (ranks[depth] ?? null),
      confidence: sure[depth] ?? null,
      common_name: Object.hasOwn(model.details.common_name ?? {}, name) ? model.details.common_name[name] : null,
      known_p: tidy(known),
      note: known === 0 && sure[0] === 0 ? "unlike any training photo" : null,
      alternatives: others.slice(0, 5),
    });
  });
  model.flags.forEach(({ name, threshold }, index) => {
    const p = get("flags")[index];
    Object.assign(answer, { [name]: +(p >= threshold), [`${name}_p`]: tidy(p) });
  });
  model.numbers.forEach(({ name, reach }, index) => {
    const value = get("numbers")[index];
    Object.assign(answer, { [name]: value, [`${name}_low`]: value - reach, [`${name}_high`]: value + reach });
  });
  return answer;
}

async function sha256(file) {
  const digest = await crypto.subtle?.digest("SHA-256", await file.arrayBuffer());
  return digest ? Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("") : "not available without HTTPS";
}

// One answer for the photos of one observation.
export async function identify(files, context) {
  const [embeddings, problems, photos] = [[], [], []];
  for (const file of files) {
    photos.push({ name: file.name, sha256: await sha256(file) });
    try {
      embeddings.push(await embed(file));
    } catch {
      problems.push(`${file.name} is not a photo that this browser can open`);
    }
  }
  const answer = embeddings.length ? columns(await decide(embeddings, context)) : {};
  return { alternatives: [], ...answer, photos, problem: problems.join("; ") || null };
}
