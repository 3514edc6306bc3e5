// On paper nothing opens and nothing scrolls. So before printing, every folded section is opened,
// and a table that is too wide is dealt into several, each led by its first column.
"use strict";
{
  const PAPER = 660; // the pixels that a table may take across A4 or Letter
  let undo = [];

  // The columns after the first, in runs that fit beside it.
  const runs = ([lead, ...widths]) => {
    const found = [];
    let used = Infinity;
    widths.forEach((width, k) => {
      if (used + width > PAPER) {
        found.push([]);
        used = lead;
      }
      found.at(-1).push(k + 1);
      used += width;
    });
    return found;
  };

  const copyOf = (table, columns) => {
    const copy = table.cloneNode(true), kept = new Set([0, ...columns]);
    for (const row of copy.rows) [...row.cells].forEach((cell, k) => kept.has(k) || cell.remove());
    return copy;
  };

  // Each table's column widths in the style of paper, from one layout of hidden copies.
  const measure = (tables) => {
    const ruler = Object.assign(document.createElement("div"), { className: "ruler" });
    ruler.append(...tables.map((table) => table.cloneNode(true)));
    document.body.append(ruler);
    const widths = [...ruler.children].map((copy) => [...copy.rows[0].cells].map((cell) => cell.offsetWidth));
    ruler.remove();
    return widths;
  };

  const restore = () => {
    undo.forEach((step) => step());
    undo = [];
  };

  const prepare = () => {
    restore();
    for (const section of document.querySelectorAll("details:not([open])")) {
      section.open = true;
      undo.push(() => (section.open = false));
    }
    const tables = [...document.querySelectorAll(".scroll > table")].filter((table) => table.rows.length);
    measure(tables).map(runs).forEach((columns, k) => {
      if (columns.length < 2) return;
      const pieces = Object.assign(document.createElement("div"), { className: "dealt" });
      pieces.append(...columns.map((run) => copyOf(tables[k], run)));
      tables[k].replaceWith(pieces);
      undo.push(() => pieces.replaceWith(tables[k]));
    });
  };

  addEventListener("beforeprint", prepare);
  addEventListener("afterprint", restore);
  matchMedia("print").addEventListener("change", (media) => (media.matches ? undo.length || prepare() : restore()));
}
