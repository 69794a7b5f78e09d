// The records, kept in this browser until the user deletes them.

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

// Several exports may share a host, each in its folder.
async function change(mode, work) {
  const opening = indexedDB.open(`keyout ${new URL(".", location).pathname}`);
  opening.onupgradeneeded = () => opening.result.createObjectStore("records", { keyPath: "key", autoIncrement: true });
  const database = await done(opening);
  const transaction = database.transaction("records", mode, { durability: "strict" });
  const request = work(transaction.objectStore("records"));
  await done(transaction).finally(() => database.close());
  return request.result;
}

// The oldest first.
export const all = () => change("readonly", (records) => records.getAll());
export const add = (record) => change("readwrite", (records) => records.add(record));
export const remove = (key) => change("readwrite", (records) => records.delete(key));

// A spreadsheet would run a text that starts like a formula.
function cell(value) {
  const text = String(value ?? "");
  const safe = /^[=+\-@\t\r]/.test(text) && isNaN(text) ? `'${text}` : text;
  return /[",;\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

// Records of different models may have different columns. Excel needs the mark to read UTF-8.
export function csv(records) {
  const columns = [...new Set(records.flatMap(({ row }) => Object.keys(row)))];
  const lines = [columns, ...records.map(({ row }) => columns.map((name) => row[name]))];
  return new Blob(["\ufeff", ...lines.map((line) => `${line.map(cell).join(",")}\r\n`)], { type: "text/csv" });
}
