// Answers from the server. An export has a file of the same name that runs the model in the page.
import { ask } from "./page.js";

export const load = () => ask("model");

function post(path, field, photos, context, observation) {
  const body = new FormData();
  for (const photo of photos) body.append(field, photo);
  body.append("context", JSON.stringify(context));
  if (observation) body.append("observation", observation);
  return ask(path, { method: "POST", body });
}

// One answer for the photos of one observation.
export async function identify(photos, context) {
  return (await post("identify", "photos", photos, context, photos.length > 1 && "1")).answers[0];
}

export const explain = async (photo, context) => (await post("explain", "photo", [photo], context)).maps;
