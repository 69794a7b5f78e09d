// A photo as the encoder takes it. Browsers each resize in their own way, and the model was trained
// on Pillow's, so the bicubic filter is spelt out here.

const LARGEST = 5; // times the encoder's size: the browser shrinks a larger photo this far first

function cubic(distance) {
  const x = Math.abs(distance);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

// Resizes each row to `size` pixels and transposes, so that two passes do both directions.
function pass(source, width, height, channels, size) {
  const result = new Uint8ClampedArray(size * height * 3);
  const scale = width / size;
  const reach = Math.max(scale, 1);
  for (let column = 0; column < size; column++) {
    const centre = (column + 0.5) * scale;
    const first = Math.max(Math.trunc(centre - 2 * reach + 0.5), 0);
    const last = Math.min(Math.trunc(centre + 2 * reach + 0.5), width);
    const weights = Array.from({ length: last - first }, (_, n) => cubic((first + n + 0.5 - centre) / reach));
    const total = weights.reduce((sum, weight) => sum + weight);
    for (let row = 0; row < height; row++) {
      for (let channel = 0; channel < 3; channel++) {
        let sum = 0;
        for (let n = 0; n < weights.length; n++) sum += weights[n] * source[(row * width + first + n) * channels + channel];
        result[(column * height + row) * 3 + channel] = sum / total;
      }
    }
  }
  return result;
}

// Bytes [size, size, 3]: upright, in sRGB, with transparency on white.
export async function pixelsOf(file, size) {
  const photo = await createImageBitmap(file, { imageOrientation: "from-image" });
  const [width, height] = [photo.width, photo.height].map((side) => Math.min(side, LARGEST * size));
  const pen = new OffscreenCanvas(width, height).getContext("2d");
  Object.assign(pen, { fillStyle: "white", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, width, height);
  pen.drawImage(photo, 0, 0, width, height);
  photo.close();
  const across = pass(pen.getImageData(0, 0, width, height).data, width, height, 4, size);
  return new Uint8Array(pass(across, height, size, 3, size).buffer);
}
