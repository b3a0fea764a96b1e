// Sorts a table by the column whose heading is pressed.

import { on } from "./page.js";

const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * A collator would put -1 before -2, and 1.5 before 1.25.
 *
 * @param {string} one
 * @param {string} other
 */
function compare(one, other) {
  return (one && other && Number(one) - Number(other)) || collator.compare(one, other);
}

export function enableSorting() {
  on("click", "[data-sort]", (button) => {
    const [heading, body] = [button.closest("th"), button.closest("table")?.tBodies[0]];
    if (!heading || !body) return;
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement?.children ?? []) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    /** @param {HTMLTableRowElement} row */
    const cell = (row) => row.cells[heading.cellIndex]?.textContent ?? "";
    for (const row of [...body.rows].toSorted((one, other) => direction * compare(cell(one), cell(other))))
      body.append(row);
  });
}
