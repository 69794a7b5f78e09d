// The photos on the labelling page, and the viewer that shows a whole frame and its burst.
import { byId, make } from "./page.js";

const SMALLEST = 104; // pixels; a smaller photo can't be judged
const GAP = 5;
const SHAPE = 1.25;
const group = byId("group");
let shown = [];
let viewed = { tile: null, frame: 0 };

const address = ({ id }, frame, options = {}) => `review/photos/${id}/${frame}?${new URLSearchParams(options)}`;
const photos = () => [...group.querySelectorAll(".photo")];
const isOn = (photo) => photo.ariaPressed === "true";

export const chosen = () => shown.filter((_, place) => isOn(photos()[place]));
export const takenOut = () => shown.filter((_, place) => !isOn(photos()[place]));
export const isViewing = () => byId("viewer").open;

// Resolves once the photos are on the screen. `style` is "asking", where all start chosen,
// "choosing", where none does, or "fixed".
export async function showTiles(tiles, style) {
  shown = tiles;
  group.className = style;
  group.replaceChildren(...tiles.map((tile) => element(tile, style, tiles.length < 3)));
  group.scrollTop = 0;
  fit();
  await Promise.allSettled([...group.querySelectorAll("img")].map((image) => image.decode()));
}

function element(tile, style, large) {
  const image = make("img", { src: address(tile, tile.clearest, { large }), alt: tile.name });
  const caption = tile.caption || (large && tile.name);
  const photo = make("button", { className: "photo", title: tile.name }, image, caption && make("small", {}, caption));
  photo.ariaPressed = String(style !== "choosing");
  const toggles = style === "choosing" || (style === "asking" && shown.length > 1);
  photo.onclick = () => (toggles ? (photo.ariaPressed = String(!isOn(photo))) : view(tile));
  const text = tile.frames > 1 ? `${tile.frames} frames` : "+";
  const enlarge = make("button", { className: "enlarge", tabIndex: -1, ariaLabel: "Enlarge", onclick: () => view(tile) }, text);
  return make("div", { className: "tile" }, photo, enlarge);
}

// As large as they can be with all in sight.
export function fit() {
  const [width, height] = [group.clientWidth - 6, group.clientHeight - 6];
  const layouts = shown.map((_, place) => {
    const columns = place + 1;
    const across = (width + GAP) / columns - GAP;
    const down = (height + GAP) / Math.ceil(shown.length / columns) - GAP;
    return { columns, down: Math.min(down, across), size: Math.min(across / SHAPE, down) };
  });
  const [best] = layouts.sort((a, b) => b.size - a.size);
  const fits = best?.size >= 0.8 * SMALLEST;
  const columns = fits ? best.columns : Math.max(1, Math.floor(width / SMALLEST));
  group.style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
  group.style.gridAutoRows = `${Math.floor(fits ? best.down : SMALLEST)}px`;
}

// Where they don't all fit, a decision first brings the rest into sight. True if it had to.
export function scrollOn() {
  const hidden = group.scrollHeight - group.scrollTop - group.clientHeight > SMALLEST / 2;
  if (hidden) group.scrollBy(0, group.clientHeight - SMALLEST / 2);
  return hidden;
}

export function swap() {
  if (group.className !== "fixed") photos().forEach((photo) => (photo.ariaPressed = String(!isOn(photo))));
}

export function moveFocus(step) {
  const place = photos().indexOf(document.activeElement);
  photos()[place < 0 ? 0 : place + step]?.focus();
}

export const columnCount = () => getComputedStyle(group).gridTemplateColumns.split(" ").length;

// The one under the pointer, or else the one with the focus, or else the first.
export function viewCurrent() {
  const current = group.querySelector(".tile:hover .photo") ?? document.activeElement;
  const tile = shown[Math.max(photos().indexOf(current), 0)];
  if (tile) view(tile);
}

function view(tile) {
  const frames = Array.from({ length: tile.frames > 1 ? tile.frames : 0 }, (_, frame) => {
    const image = make("img", { src: address(tile, frame, { whole: true }), alt: `Frame ${frame + 1}`, loading: "lazy" });
    return make("button", { onclick: () => viewFrame(frame) }, image);
  });
  byId("viewer-frames").replaceChildren(...frames);
  viewed = { tile };
  viewFrame(tile.clearest);
  byId("viewer").showModal();
}

export const stepFrame = (step) => viewFrame((viewed.frame + step + viewed.tile.frames) % viewed.tile.frames);

function viewFrame(frame) {
  const { tile } = viewed;
  viewed.frame = frame;
  byId("viewer-photo").src = address(tile, frame, { large: true, whole: true });
  byId("viewer-title").textContent = tile.frames > 1 ? `Frame ${frame + 1} of ${tile.frames}. Clearest: ${tile.name}` : tile.name;
  [...byId("viewer-frames").children].forEach((button, place) => (button.ariaCurrent = String(place === frame)));
  byId("viewer-frames").children[frame]?.scrollIntoView({ inline: "nearest" });
}

addEventListener("resize", fit);
