// The date and the place in a photo's EXIF. Whatever is absent, damaged or impossible is left out.

// How JPEG and HEIC, PNG, WebP and TIFF lead up to the same structure.
const START = /(?:Exif\0\0|eXIf|EXIF[^]{4}|^)(?=II\*\0|MM\0\*)/;
const TAG = { exif: 0x8769, gps: 0x8825, taken: 0x9003, digitised: 0x9004, changed: 0x132, software: 0x131 };
const GPS = { latitude: 2, longitude: 4, date: 29 };
const EDITORS = /photoshop|lightroom|gimp|darktable|digikam|snapseed/i; // they stamp the day of the edit
const UNSET_CLOCK = /^(1970|1980)|:01:01 (00|12):0[0-4]/;
const DAY = 864e5;

export async function captureOf(file) {
  const bytes = await file.arrayBuffer();
  const found = START.exec(new TextDecoder("latin1").decode(bytes));
  if (!found) return {};
  const tiff = new DataView(bytes, found.index + found[0].length);
  const little = tiff.getUint8(0) === 0x49;
  const main = directory(tiff, little, tiff.byteLength >= 8 && tiff.getUint32(4, little));
  const [exif, gps] = [TAG.exif, TAG.gps].map((tag) => directory(tiff, little, main[tag]));
  const stamps = [exif[TAG.taken], exif[TAG.digitised], !EDITORS.test(main[TAG.software]) && main[TAG.changed], gps[GPS.date]];
  const date = stamps.map(dayOf).find(Boolean);
  const [latitude, longitude] = [degrees(gps, GPS.latitude), degrees(gps, GPS.longitude)];
  const placed = Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180 && (latitude || longitude);
  return { ...(date && { date }), ...(placed && { latitude, longitude }) };
}

// Its texts, whole numbers and triples of fractions, by their tags.
function directory(tiff, little, start) {
  const [short, long] = [(at) => tiff.getUint16(at, little), (at) => tiff.getUint32(at, little)];
  const tags = {};
  try {
    for (let entry = start + 2; start && entry < start + 2 + 12 * short(start); entry += 12) {
      const [tag, type, count, value] = [short(entry), short(entry + 2), long(entry + 4), long(entry + 8)];
      const at = tiff.byteOffset + (count > 4 ? value : entry + 8);
      if (type === 2) tags[tag] = new TextDecoder().decode(tiff.buffer.slice(at, at + count));
      if (type === 4) tags[tag] = value;
      if (type === 5 && count === 3) tags[tag] = [0, 8, 16].map((step) => long(value + step) / long(value + step + 4));
    }
  } catch {
    // It points past the end of the file. The tags before that are sound.
  }
  return tags;
}

function dayOf(stamp) {
  const day = /^\d{4}[:-]\d\d[:-]\d\d/.exec(stamp)?.[0].replaceAll(":", "-");
  return Date.parse(day) < Date.now() + DAY && day >= "1000" && !UNSET_CLOCK.test(stamp) && day;
}

function degrees(gps, tag) {
  const angle = gps[tag]?.reduce?.((sum, part, place) => sum + part / 60 ** place);
  return /^[SW]/.test(gps[tag - 1]) ? -angle : angle;
}
