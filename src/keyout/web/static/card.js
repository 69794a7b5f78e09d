// A record as a card, which also prints.
import { make, percent } from "./page.js";

const PICTURE = 640; // pixels on the longer side: enough to print, and a few dozen kB to keep

// A small copy at a data: address. It fails if the browser can't show the file.
export async function smallCopy(file) {
  const photo = await createImageBitmap(file);
  const scale = Math.min(1, PICTURE / Math.max(photo.width, photo.height));
  const canvas = make("canvas", { width: Math.ceil(photo.width * scale), height: Math.ceil(photo.height * scale) });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(photo, 0, 0, canvas.width, canvas.height);
  photo.close();
  return canvas.toDataURL("image/jpeg", 0.8);
}

export function showPhoto({ name, picture, boxes = [] }) {
  if (!picture) return make("span", { className: "unseen quiet" }, name);
  const drawn = boxes.map((box) => {
    const [left, top, width, height] = box.map((share) => `${100 * share}%`);
    const line = make("span", { className: "box", role: "img", ariaLabel: "Where the subject was found" });
    Object.assign(line.style, { left, top, width, height });
    return line;
  });
  return make("span", { className: boxes.length ? "photo boxed" : "photo" }, make("img", { src: picture, alt: name }), drawn);
}

// The card that the browser's own Print prints.
export function makeCurrent(card) {
  document.querySelector(".current")?.classList.remove("current");
  card?.classList.add("current");
}

// A browser repeats a table's head on every printed page, so the id is one.
export function showCard(tag, id, ...parts) {
  const head = make("div", { className: "id" }, make("p", {}, "Sample ", make("b", {}, id)));
  const card = make(tag, { className: "card sample", tabIndex: -1 }, head, make("div", { className: "body" }, parts));
  card.addEventListener("click", () => makeCurrent(card), true);
  return card;
}

function line({ label, text, share, kind = "" }) {
  const measure = share == null ? [] : [make("meter", { value: share, ariaHidden: true }), make("span", {}, percent(share))];
  return make("tr", { className: kind }, make("th", { scope: "row" }, label), make("td", {}, text), make("td", { className: "share" }, measure));
}

// `explain` is there only while the page still holds the photos themselves.
export function showRecord(record, remove, explain) {
  const maps = make("div");
  const facts = record.facts.map(([label, text]) => make("tr", {}, make("th", { scope: "row" }, label), make("td", {}, text)));
  const toggle = ({ target }) => target.setAttribute("aria-expanded", target.getAttribute("aria-expanded") !== "true");
  const opener = make("button", { className: "opener", onclick: toggle }, "Record");
  opener.setAttribute("aria-expanded", false);

  async function showMaps({ target }) {
    const asking = new AbortController();
    const cancel = make("button", { onclick: () => asking.abort() }, "Cancel");
    target.disabled = true;
    maps.replaceChildren(make("p", { className: "quiet", role: "status" }, "Hiding one part after another\u2026 ", cancel));
    try {
      maps.replaceChildren(...(await explain(asking.signal)).map((map) => showMap(map, record.photos)));
    } catch (error) {
      maps.replaceChildren(asking.signal.aborted ? "" : make("p", { className: "problem", role: "alert" }, error.message));
      target.disabled = false;
    }
  }

  return showCard(
    "article",
    record.id,
    make("h2", { tabIndex: -1 }, record.title),
    make("p", { className: "quiet" }, record.summary),
    make("div", { className: "strip" }, record.photos.map(showPhoto)),
    make("table", { className: "lineage" }, record.lines.map(line)),
    ...record.warnings.map((text) => make("p", { className: "problem" }, text)),
    record.others && make("p", { className: "quiet" }, record.others),
    maps,
    opener,
    make("table", { className: "record" }, facts),
    make(
      "div",
      { className: "row" },
      explain && record.hasSubject && make("button", { onclick: showMaps }, "Show why"),
      make("button", { onclick: () => print() }, "Print or save"),
      make("button", { onclick: remove }, "Delete"),
    ),
  );
}

function showMap({ caption, image, photo }, photos) {
  const which = photos.length > 1 ? `photo ${photo + 1} of ${photos.length}, ${photos[photo].name}` : photos[0].name;
  const words = `${caption}, in ${which}: amber speaks for, and blue against.`;
  return make("figure", {}, make("img", { src: image, alt: caption }), make("figcaption", {}, words));
}
