// A click on a column's heading sorts its table, and a second click turns the order round.
{
  const collator = new Intl.Collator(undefined, { numeric: true });

  // A cell sorts by its first line: as a number if that starts with one, and last if it is empty.
  function keyOf(cell) {
    const text = cell?.firstChild?.textContent.trim() ?? "";
    if (text === "" || text === "-") return null;
    const isName = cell.cellIndex === 0 || cell.classList.contains("text");
    const number = parseFloat(text.replaceAll(",", ""));
    return isName || Number.isNaN(number) ? text : number;
  }

  function compare(a, b, direction) {
    if (a === null || b === null) return (a === null) - (b === null);
    if (typeof a !== typeof b) return direction * (typeof a === "string" ? -1 : 1);
    return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
  }

  function sortBy(heading) {
    const [headings, ...rows] = heading.closest("table").rows;
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of headings.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const keys = new Map(rows.map((row) => [row, keyOf(row.cells[heading.cellIndex])]));
    rows.sort((a, b) => compare(keys.get(a), keys.get(b), direction));
    for (const row of rows) row.parentNode.append(row);
  }

  for (const table of document.querySelectorAll("table")) {
    if (table.rows.length < 3) continue;
    for (const heading of table.rows[0].querySelectorAll("th:not(:empty)")) {
      const button = Object.assign(document.createElement("button"), { title: "Sort by this column" });
      button.append(...heading.childNodes);
      button.onclick = () => sortBy(heading);
      heading.append(button);
    }
  }
}
