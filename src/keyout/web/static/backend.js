// Answers from the server. An export has a file of the same name that runs the model in the page.
import { ask } from "./page.js";

export const accepted = "image/*,video/*,.heic,.heif,.avi,.mts";
let mostBytes;

export async function load() {
  const model = await ask("model");
  mostBytes = model.limits.bytes;
  return model;
}

function post(path, field, photos, fields, signal) {
  // A browser reports a server that refuses an upload half way as one that can't be reached.
  if (photos.reduce((sum, { size }) => sum + size, 0) > mostBytes) {
    const names = photos.map(({ name }) => name).join(", ");
    throw new Error(`${names}: over ${mostBytes / 1e6} MB. Send a smaller copy, or fewer photos at once.`);
  }
  const body = new FormData();
  for (const photo of photos) body.append(field, photo);
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return ask(path, { method: "POST", body, signal });
}

// One answer for the photos of one observation.
export async function identify(photos, context, signal) {
  const fields = { context: JSON.stringify(context), ...(photos.length > 1 && { observation: "1" }) };
  return (await post("identify", "photos", photos, fields, signal)).answers[0];
}

export async function explain(photos, context, signal) {
  return (await post("explain", "photo", photos, { context: JSON.stringify(context) }, signal)).maps;
}

export async function preview(photo, signal) {
  return (await post("preview", "photo", [photo], {}, signal)).image;
}
