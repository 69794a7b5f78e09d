// Answers from the model's own graphs, run in the page. Nothing leaves the device.
import * as ort from "./ort.wasm.min.js";
import { captureOf } from "./exif.js";
import { open, pixelsOf } from "./pixels.js";
import { keepForOffline } from "./updates.js";

const here = (name) => new URL(name, import.meta.url).href;
ort.env.wasm.wasmPaths = { mjs: here("ort-wasm-simd-threaded.js"), wasm: here("ort-wasm-simd-threaded.wasm") };
ort.env.wasm.numThreads = 1;

export const explain = null; // a heat map is a few hundred passes, too many for a phone
export const preview = async () => ""; // what the browser can't show, it can't identify either
export const accepted = "image/*,.heic,.heif";

let model;
const graphs = {};
const floats = (values, shape) => new ort.Tensor("float32", Float32Array.from(values), shape);
const run = (name, arrays) => graphs[name].run(Object.fromEntries(graphs[name].inputNames.map((own) => [own, arrays[own]])));

export async function load() {
  const notice = await keepForOffline();
  try {
    model = await (await fetch("model.json")).json();
    const encoders = model.encoders.map((_, number) => `encoder-${number}`);
    for (const name of ["head", "answer", ...encoders, ...(model.finder ? ["finder", "regions"] : [])]) {
      graphs[name] = await ort.InferenceSession.create(here(`${name}.onnx`));
    }
  } catch (error) {
    throw new Error(`The model did not load completely. Find a good signal, and reload the page. (${error.message ?? error})`);
  }
  return { ...model, notice };
}

// Keyout keeps embeddings and maps in half precision, so the model learnt from such.
function asTrained(value) {
  const step = 2 ** (Math.max(Math.floor(Math.log2(Math.abs(value))), -14) - 10);
  return Math.round(value / step) * step;
}

async function see(graph, photo, size, box) {
  const pixels = new ort.Tensor("uint8", pixelsOf(photo, size, box, model.finder?.side), [1, size[1], size[0], 3]);
  const outputs = await run(graph, { pixels });
  return Array.from((outputs.map ?? outputs.embedding).data, asTrained);
}

// One photo is open at a time, as a phone has no room for many.
async function withPhoto(file, work) {
  await new Promise((resolve) => setTimeout(resolve)); // lets the page be drawn, and a click be seen
  const photo = await open(file);
  return work(photo).finally(() => photo.bitmap.close());
}

async function embed(photo, box) {
  const embedding = [];
  for (const [number, { size }] of model.encoders.entries()) {
    embedding.push(...(await see(`encoder-${number}`, photo, [size, size], box)));
  }
  return embedding;
}

// From the maps of the `readable` photos to regions and their embeddings. Each gets its `boxes`.
async function find(readable, signal) {
  const maps = readable.flatMap(({ seen }) => seen);
  const regions = await run("regions", { maps: floats(maps, [readable.length, ...model.finder.shape]) });
  const embeddings = [];
  for (const [place, frame] of regions.frame.data.entries()) {
    signal.throwIfAborted();
    const { file, facts } = readable[frame];
    const box = Array.from(regions.box.data.subarray(4 * place, 4 * place + 4), (share) => +share.toFixed(4));
    embeddings.push(await withPhoto(file, (photo) => embed(photo, box)));
    if (regions.is_drawn.data[place]) (facts.boxes ??= []).push(box);
  }
  return { embeddings, regions };
}

// A column of context as the two numbers that the graphs take. EXIF fills the gaps.
function code({ name, kind, levels }, context, photos) {
  if (kind === "place") {
    const place = [context, ...photos].find(({ latitude, longitude }) => latitude != null && longitude != null);
    return [place?.latitude, place?.longitude].map((own) => Math.round(10 * parseFloat(own)) / 10);
  }
  const text = context[name];
  if (kind === "season") {
    const day = text ?? photos.find(({ date }) => date)?.date;
    return [(Date.parse(day) - Date.parse(`${day?.slice(0, 4)}-01-01`)) / 864e5 / 366, NaN];
  }
  return [kind === "number" ? parseFloat(text) : levels.includes(text) ? levels.indexOf(text) : NaN, NaN];
}

// The columns of keyout identify.
async function decide({ embeddings, regions }, coded) {
  const [count, width] = [embeddings.length, model.context.length];
  const scores = await run("head", {
    embedding: floats(embeddings.flat(), [count, embeddings[0].length]),
    context: floats(embeddings.flatMap(() => coded), [count, width, 2]),
  });
  const found = await run("answer", { ...scores, ...regions, context: floats(coded, [1, width, 2]) });
  const columns = model.columns.map((name, number) => [name, Array.from(found[`column_${number}`].data, tidy)]);
  const { "alternatives.name": names = [], "alternatives.p": chances, ...rest } = Object.fromEntries(columns);
  const cell = (values) => (typeof values[0] === "number" ? values[0] : values.filter(Boolean).join("; ") || null);
  return {
    ...Object.fromEntries(Object.entries(rest).map(([name, values]) => [name, cell(values)])),
    alternatives: names.filter(Boolean).map((name, place) => ({ name, p: chances[place] })),
  };
}

const tidy = (value) => (typeof value === "string" ? value : isNaN(value) ? null : +value.toPrecision(6));

async function sha256(file) {
  const digest = await crypto.subtle?.digest("SHA-256", await file.arrayBuffer());
  return digest ? Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("") : "not available without HTTPS";
}

// One answer for the photos of one observation.
export async function identify(files, context, signal) {
  const [photos, readable, problems] = [[], [], []];
  const needsExif = model.context.some(({ kind }) => kind === "season" || kind === "place");
  const look = (photo) => (model.finder ? see("finder", photo, model.finder.size) : embed(photo));
  for (const file of files) {
    signal.throwIfAborted();
    const facts = { name: file.name, sha256: await sha256(file) };
    photos.push(facts);
    try {
      readable.push({ file, facts, seen: await withPhoto(file, look) });
      if (needsExif) Object.assign(facts, await captureOf(file));
    } catch (error) {
      if (error.name !== "InvalidStateError") throw error;
      problems.push(`${file.name} is not a photo that this browser can open. Save it as a JPEG`);
    }
  }
  const problem = problems.join("; ") || null;
  if (!readable.length) return { alternatives: [], photos, problem };
  const found = model.finder ? await find(readable, signal) : { embeddings: readable.map(({ seen }) => seen) };
  return { ...(await decide(found, model.context.flatMap((column) => code(column, context, photos)))), photos, problem };
}
