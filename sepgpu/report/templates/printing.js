// On paper nothing opens and nothing scrolls. So before printing, every folded section is opened,
// and a table that is too wide is dealt into several, each led by its first column. Words with
// hyphens, such as --json and 1e-05, are kept whole.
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

  const keepWhole = () => {
    for (const block of document.querySelectorAll("p, small, dd, figcaption, h2, h3, .notices li")) {
      for (const text of [...block.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE)) {
        const pieces = text.data.split(/(?<!\S)(?=\S{1,30}(?!\S))(\S*[-–]\S+)/);
        if (pieces.length === 1) continue;
        const line = document.createElement("span");
        line.append(...pieces.map((textContent, k) =>
          (k % 2 ? Object.assign(document.createElement("span"), { className: "whole", textContent }) : textContent)));
        text.replaceWith(line);
        undo.push(() => line.replaceWith(text));
      }
    }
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
    keepWhole();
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
