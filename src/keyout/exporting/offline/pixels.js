// A photo as a network takes it. The model was trained on Pillow's pixels, and a few bytes that are
// one level off can change an answer, so Pillow's steps and its rounding are spelt out here.

const PRECISION = 2 ** 22; // of Pillow's weights, which are whole numbers
const REDUCING_GAP = 3;
const STRIP = 2 ** 21; // pixels at a time: an iPhone refuses a canvas for a whole large photo

// Upright, with what is transparent on white. `drafts` says whether Pillow could decode it smaller.
export async function open(file) {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  return { bitmap: await createImageBitmap(file), drafts: first === 0xff && second === 0xd8 };
}

// Bytes [height, width, 3] of the whole photo, or of a square of `side` times a found `box`.
export function pixelsOf({ bitmap, drafts }, [width, height], box, side) {
  const cut = (size) => (box ? square(box, size, side) : [0, 0, 1, 1]);
  const [left, top, right, bottom] = cut([bitmap.width, bitmap.height]);
  const needed = Math.ceil(Math.max(width, height) / Math.min(right - left, bottom - top));
  const room = Math.min(bitmap.width, bitmap.height) / needed;
  const photo = read(bitmap, (drafts && [8, 4, 2].find((scale) => room >= scale)) || 1);
  const part = cropped(photo, cut([photo.width, photo.height]));
  const factor = (own, wanted) => Math.trunc(own / wanted / REDUCING_GAP) || 1;
  const [across, down] = [factor(part.width, width), factor(part.height, height)];
  const narrow = resampled(reduced(part, across, down), part.width / across, width);
  const { data } = resampled(narrow, part.height / down, height);
  return new Uint8Array(data.filter((_, index) => index % 4 < 3).buffer);
}

function square(box, pixels, side) {
  const longer = side * Math.max(box[2] * pixels[0], box[3] * pixels[1]);
  const size = pixels.map((own) => Math.min(longer / own, 1));
  const corner = size.map((own, axis) => Math.min(Math.max(box[axis] + (box[axis + 2] - own) / 2, 0), 1 - own));
  return [...corner, corner[0] + size[0], corner[1] + size[1]];
}

// A JPEG that is decoded smaller holds the means of its blocks, to within rounding.
function read(bitmap, scale) {
  const whole = new ImageData(Math.ceil(bitmap.width / scale), Math.ceil(bitmap.height / scale));
  const rows = Math.min(scale * Math.ceil(STRIP / bitmap.width / scale), bitmap.height);
  const pen = new OffscreenCanvas(bitmap.width, rows).getContext("2d", { willReadFrequently: true });
  pen.fillStyle = "white";
  for (let top = 0; top < bitmap.height; top += rows) {
    pen.fillRect(0, 0, bitmap.width, rows);
    pen.drawImage(bitmap, 0, -top);
    const strip = pen.getImageData(0, 0, bitmap.width, Math.min(rows, bitmap.height - top));
    whole.data.set(reduced(strip, scale, scale).data, (top / scale) * whole.width * 4);
  }
  return whole;
}

function cropped({ data, width, height }, shares) {
  const [left, top] = [Math.floor(shares[0] * width), Math.floor(shares[1] * height)];
  const part = new ImageData(Math.ceil(shares[2] * width) - left, Math.ceil(shares[3] * height) - top);
  for (let row = 0; row < part.height; row++) {
    const start = 4 * ((top + row) * width + left);
    part.data.set(data.subarray(start, start + 4 * part.width), 4 * row * part.width);
  }
  return part;
}

// The mean of each block of `across` by `down` pixels.
function reduced(image, across, down) {
  if (across * down === 1) return image;
  const { data, width, height } = image;
  const result = new ImageData(Math.ceil(width / across), Math.ceil(height / down));
  for (let top = 0, place = 0; top < height; top += down) {
    for (let left = 0; left < width; left += across, place += 4) {
      const [right, bottom] = [Math.min(left + across, width), Math.min(top + down, height)];
      const count = (right - left) * (bottom - top);
      for (let channel = 0; channel < 3; channel++) {
        let sum = count >> 1;
        for (let y = top; y < bottom; y++) {
          for (let x = left; x < right; x++) sum += data[4 * (y * width + x) + channel];
        }
        result.data[place + channel] = (sum * Math.trunc(2 ** 24 / count)) >>> 24;
      }
    }
  }
  return result;
}

function cubic(distance) {
  const x = Math.abs(distance);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

// Resizes the first `length` pixels of each row to `size` and transposes, so two passes do both ways.
function resampled({ data, width, height }, length, size) {
  const result = new ImageData(height, size);
  const scale = Math.fround(length) / size;
  const reach = Math.max(scale, 1);
  for (let column = 0; column < size; column++) {
    const centre = (column + 0.5) * scale;
    const first = Math.max(Math.trunc(centre - 2 * reach + 0.5), 0);
    const last = Math.min(Math.trunc(centre + 2 * reach + 0.5), width);
    const shares = Array.from({ length: last - first }, (_, n) => cubic((first + n - centre + 0.5) * (1 / reach)));
    const total = shares.reduce((sum, share) => sum + share);
    const weights = Int32Array.from(shares, (share) => (share / total) * PRECISION + (share < 0 ? -0.5 : 0.5));
    for (let row = 0; row < height; row++) {
      for (let channel = 0; channel < 3; channel++) {
        let sum = PRECISION / 2;
        for (let n = 0; n < weights.length; n++) sum += weights[n] * data[4 * (row * width + first + n) + channel];
        result.data[4 * (column * height + row) + channel] = Math.floor(sum / PRECISION);
      }
    }
  }
  return result;
}
