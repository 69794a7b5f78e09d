// What the pages share. Elements are built from nodes and never from markup, so text stays text.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

// Never rounded up to certainty.
export const percent = (share) => (share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`);

export function say(text, problem = false) {
  Object.assign(byId("status"), { textContent: text, className: problem ? "problem" : "quiet" });
}

export async function ask(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Error("The server can't be reached. Check the network, and that keyout serve is still running.");
  }
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(body.detail ?? `The server answered ${response.status}.`);
  return body;
}
