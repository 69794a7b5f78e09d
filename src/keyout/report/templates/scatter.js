// The t-SNE views: drag to move, scroll or press the buttons to zoom, point at a photo to see it.
const { points, views } = JSON.parse(document.getElementById("plot").textContent);
const [canvas, view, only, pictures, card] = ["scatter", "view", "only", "pictures", "card"].map(
  (id) => document.getElementById(id),
);
const pen = canvas.getContext("2d");
const fold = (label) => label.toLowerCase();
const labels = [...new Set(points.map((point) => fold(point.label)))].sort();
const colour = (label) => `hsl(${(labels.indexOf(fold(label)) * 137.5 + 205) % 360} 70% 42%)`;
let zoom = 1, left = 0, top_ = 0, grip = null;

views.forEach(([caption], index) => view.add(new Option(caption, index)));
for (const label of labels) {
  only.add(new Option(points.find((point) => fold(point.label) === label).label, label));
}
for (const point of points.filter((point) => point.picture)) {
  point.image = Object.assign(new Image(), { src: point.picture });
}

function place(index) {
  const [x, y] = views[view.value][1][index];
  return [left + (40 + x * (canvas.width - 80)) * zoom, top_ + (40 + y * (canvas.height - 80)) * zoom];
}

function draw() {
  pen.clearRect(0, 0, canvas.width, canvas.height);
  const side = Math.min(112, (points.length > 300 ? 26 : 44) * Math.sqrt(zoom));
  points.forEach((point, index) => {
    const [x, y] = place(index);
    pen.globalAlpha = only.value && only.value !== fold(point.label) ? 0.08 : 1;
    pen.fillStyle = colour(point.label);
    if (!("guess" in point)) {
      pen.font = "bold 30px sans-serif";
      pen.textAlign = "center";
      pen.lineWidth = 5;
      pen.strokeStyle = "white";
      pen.strokeText("\u2605", x, y + 10);
      pen.fillText("\u2605", x, y + 10);
    } else if (pictures.checked && point.image?.naturalWidth) {
      const scale = side / Math.max(point.image.width, point.image.height);
      const [width, height] = [point.image.width * scale, point.image.height * scale];
      pen.fillRect(x - width / 2 - 2, y - height / 2 - 2, width + 4, height + 4);
      pen.drawImage(point.image, x - width / 2, y - height / 2, width, height);
    } else {
      pen.beginPath();
      pen.arc(x, y, 5, 0, 7);
      pen.fill();
    }
  });
}

function pointer(event) {
  const scale = canvas.width / canvas.clientWidth;
  return [event.offsetX * scale, event.offsetY * scale];
}

function magnify(factor, [x, y] = [canvas.width / 2, canvas.height / 2]) {
  factor = Math.max(factor, 1 / zoom);
  [left, top_, zoom] = [x - (x - left) * factor, y - (y - top_) * factor, zoom * factor];
  if (zoom < 1.01) [left, top_] = [0, 0];
  draw();
}

function describe([x, y]) {
  const distances = points.map((_, index) => Math.hypot(place(index)[0] - x, place(index)[1] - y));
  const point = points[distances.indexOf(Math.min(...distances))];
  const guess = "guess" in point ? `; best guess ${point.guess}` : "";
  card.replaceChildren(...(point.image ? [point.image.cloneNode()] : []), `${point.label}${guess}\n${point.name}`);
}

canvas.onpointerdown = (event) => describe((grip = pointer(event)));
canvas.onpointerup = canvas.onpointerleave = () => (grip = null);
canvas.onpointermove = (event) => {
  const [x, y] = pointer(event);
  if (!grip) return describe([x, y]);
  [left, top_, grip] = [left + x - grip[0], top_ + y - grip[1], [x, y]];
  draw();
};
canvas.onwheel = (event) => {
  event.preventDefault();
  magnify(event.deltaY < 0 ? 1.25 : 0.8, pointer(event));
};
document.getElementById("closer").onclick = () => magnify(1.6);
document.getElementById("further").onclick = () => magnify(1 / 1.6);
view.onchange = only.onchange = pictures.onchange = window.onload = draw;
