// The class-by-class matrix and its evidence. Data enters the page only as text nodes and
// attribute values, never as markup.
"use strict";

const WINDOW = 12; // classes along the matrix; of more, a map shows the whole
const REST = -1;
// In the order of a list: what most needs a look comes first.
const VERDICTS = {
  q: ["◐", "quasi-separated, not separable"], n: ["✕", "not separable"],
  r: ["≈", "separable only by rounding"], u: ["?", "undecided"], s: ["✓", "separable"],
};
const SHORT = 11; // letters of a name in the matrix
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
// Lightness rises with the weight, so the scale reads without its colours.
const [LOW, ZERO, HIGH] = [[8, 36, 92], [128, 134, 146], [255, 214, 120]];

function el(tag, attributes = {}, ...children) {
  const node = ["svg", "rect", "line", "text"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const range = (count, from = 0) => Array.from({ length: count }, (_, k) => from + k);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const count = (value) => value.toLocaleString("en");
const rowCount = (value) => `${count(value)} row${value === 1 ? "" : "s"}`;
const called = (name) => (/^[-+.\d]+$/.test(name) ? `class ${name}` : name);
// An option such as --json is set as code, which a line's end cannot split.
const withOptions = (text) =>
  text.split(/\B(--[a-z][a-z-]*)/).map((piece, k) => (k % 2 ? el("code", {}, piece) : piece));
const paragraph = (text) => el("p", {}, withOptions(text));
const note = (...pieces) =>
  el("p", { class: "note" }, pieces.map((piece) => (typeof piece === "string" ? withOptions(piece) : piece)));
const heading = (text) => el("h3", {}, text);
const mark = (v) => el("span", { class: `mark ${v}`, "aria-hidden": true }, VERDICTS[v][0]);

function number(value) {
  const size = Math.abs(value);
  const extreme = size && (size < 1e-3 || size >= 1e6);
  const text = extreme ? value.toExponential(2) : String(+value.toPrecision(3));
  return text.replace(/\.?0+e/, "e").replace(/^-/, "−");
}

// Long labels often differ only at their ends.
const short = (label, letters = [...label]) =>
  letters.length > SHORT ? [...letters.slice(0, 6), "…", ...letters.slice(-4)].join("") : label;
const percent = (share) => `${number(+(100 * share).toPrecision(2))}%`;

function table(label, header, rows, last) {
  const wrapped = (text) => (`${text}`.length > 24 ? el("span", { class: "label" }, text) : text);
  const line = ([first, ...cells]) =>
    el("tr", {}, el("th", { scope: "row" }, first), cells.map((cell) => el("td", {}, wrapped(cell))));
  return el("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label },
    el("table", {},
      el("thead", {}, el("tr", {}, header.map((name) => el("th", { scope: "col" }, wrapped(name))))),
      el("tbody", {}, rows.map(line)),
      last && el("tfoot", {}, line(last))));
}

function paint(canvas, width, height, colour) {
  const image = new ImageData(width, height).data.map(() => 255);
  for (let k = 0; k < width * height; k++) image.set(colour(k), 4 * k);
  Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(new ImageData(image, width, height), 0, 0);
}

function picture(sheets, [sheet, position], label, signed = false) {
  const stored = sheets[sheet];
  const [, height, width, channels = 1] = stored.shape;
  const canvas = el("canvas", { role: "img", "aria-label": label, "aria-busy": true, width, height });
  stored.levels ??= new Response(
    new Blob([Uint8Array.from(atob(stored.data), (c) => c.charCodeAt(0))])
      .stream().pipeThrough(new DecompressionStream("deflate")),
  ).arrayBuffer();
  stored.levels.then((buffer) => {
    const levels = new Uint8Array(buffer, position * height * width * channels);
    paint(canvas, width, height, (k) => {
      if (!signed) return [0, 1, 2].map((c) => levels[k * channels + (c % channels)]);
      const t = levels[k] / 127 - 1;
      return ZERO.map((zero, c) => zero + Math.abs(t) * ((t < 0 ? LOW : HIGH)[c] - zero));
    });
    canvas.removeAttribute("aria-busy");
  }).catch(() => canvas.replaceWith(note("This picture is damaged.")));
  return canvas;
}

function histogram(sides, names, sizes) {
  if (sides.includes(null)) return note("These distances are too extreme, or too few, to draw.");
  const power = Math.max(...sides.map((side) => side.power));
  const bins = sides.map((side) => {
    const merged = [], total = sum(side.counts);
    side.counts.forEach((rows, k) => {
      const bin = Math.floor(k / 2 ** (power - side.power));
      if (rows) merged[bin] = (merged[bin] ?? 0) + rows / total;
    });
    return merged;
  });
  const [right, left] = bins.map((own) => own.length);
  const tallest = Math.max(...bins.flat()), across = 100 / (left + right);
  const x = (bin) => `${(left + bin) * across}%`;
  const bars = bins.map((own, side) => own.map((share, k) => {
    const height = Math.max(1.5, (108 * share) / tallest);
    return el("rect", {
      class: side ? "minus" : "plus", x: x(side ? -k - 0.95 : k + 0.05),
      width: `${0.9 * across}%`, y: 130 - height, height,
    });
  }));
  const tick = (bin, anchor) =>
    el("text", { x: x(bin), y: 146, style: `text-anchor: ${anchor}` }, number(bin * 2 ** power));
  const end = (side) => {
    const drawn = sum(sides[side].counts);
    const sample = drawn < sizes[side] ? `a sample of ${count(drawn)} of ` : "";
    return el("span", {}, el("b", {}, called(names[side])), `: ${sample}${rowCount(sizes[side] ?? drawn)}`,
      el("br"), `nearest to this plane: ${number(sides[side].nearest)}`);
  };
  return [
    el("svg", { class: "histogram", role: "img", "aria-label": "Histograms of the distances" },
      bars,
      el("line", { class: "median", x1: x(0), x2: x(0), y1: 18, y2: 134 }),
      el("text", { x: x(0), y: 12 }, "hyperplane"),
      left * across > 20 && tick(-left, "start"), tick(0, "middle"),
      right * across > 20 && tick(right, "end")),
    el("div", { class: "ends" }, end(1), end(0)),
    note("Distances are in the columns' own units. A bar is a share of its side's rows."),
  ];
}

function showYes(data, found, names, sizes) {
  const distances = [
    heading("Distance from this hyperplane"), paragraph(found.plane), histogram(found.distances, names, sizes),
  ];
  if (found.picture) {
    return [distances, el("div", { class: "beside" },
      picture(data.pictures, found.picture, "The hyperplane's weights", true),
      el("div", {}, heading("The weights"), note(
        `Light pixels count for ${called(names[0])}, dark ones for ${called(names[1])}, and grey ones for neither. `,
        "The largest weights are clipped.")))];
  }
  const bars = found.weights.map(([name, weight, effect]) => [
    el("span", {}, name),
    el("span", {}, el("i", { class: weight > 0 ? "plus" : "minus", style: `width: ${50 * +effect}%` })),
    el("span", {}, (weight > 0 ? "+" : "") + number(weight)),
  ]);
  const some = bars.length < data.columns ? `The strongest ${bars.length} of ${count(data.columns)} columns; ` +
    "--certificates saves every weight. " : "";
  return [distances, heading("The weights"), el("div", { class: "bars" }, bars),
    note(some, `A positive weight counts for ${called(names[0])}. A bar is the weight times its column's range.`)];
}

function showNo(data, found, names) {
  const [plus, minus] = found.sides;
  const rows = found.sides.map((side, s) => side.rows.map((row, k) => (
    { row, name: side.names?.[k], label: data.labels[side.classes[k]], share: percent(side.shares[k]), at: s * plus.rows.length + k })));
  const why = `A weighted mean of ${rowCount(plus.size)} of ${called(names[0])} equals one of ` +
    `${rowCount(minus.size)} of ${called(names[1])}. No hyperplane can put that point on both of its sides.`;
  if (found.blend) {
    const galleries = found.sides.map((side, s) => [
      heading(`Conflicting rows of ${called(names[s])}` +
        (side.rows.length < side.size ? `: the heaviest ${side.rows.length} of ${count(side.size)}` : "")),
      el("div", { class: "gallery" }, rows[s].map(({ row, name, label, share, at }) => el("figure", {},
        picture(data.pictures, found.pictures[at], `Row ${row}, of class ${label}`),
        el("figcaption", {}, label !== names[s] && [el("b", {}, label), el("br")], `#${row}`, el("br"),
          name != null && [name, el("br")], share)))),
    ]);
    return [
      el("div", { class: "beside" }, picture(data.pictures, found.blend, "The blended image"),
        el("div", {}, heading("One image that both classes can make"), el("p", {}, why))),
      galleries, note("Under each image: its row, from 0, and its share of the blend. ",
        plus.rows.length + minus.rows.length < plus.size + minus.size && "--certificates saves all the rows."),
    ];
  }
  const { columns = [], values = [], mean } = found;
  const named = (cell) => (plus.names || minus.names ? [cell ?? ""] : []);
  const lines = rows.flat().map(({ row, name, label, share, at }) =>
    [row, ...named(name), label, share, ...values.map((v) => v[at])]);
  const size = plus.size + minus.size;
  return [
    heading("Conflicting rows"), el("p", {}, why),
    table("Conflicting rows", ["row", ...named("name"), "label", "share", ...columns], lines,
      mean && ["mean", ...named(""), "both", "", ...mean]),
    note("Rows count from 0, without the header. ",
      lines.length < size && `The heaviest ${lines.length} of ${count(size)} are shown; --certificates saves them all. `,
      !mean ? "Their pictures were left out, to keep the page small."
        : columns.length < data.columns &&
          `${count(columns.length)} of the ${count(data.columns)} columns are shown; the others are in your data, on these rows.`),
  ];
}

function explore(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const n = data.classes.length, shown = Math.min(n, WINDOW);
  const name = (k) => (k === REST ? "the rest" : data.classes[k]);
  const ordered = (i, j) => (j === REST || i < j ? [i, j] : [j, i]);
  const verdict = (row, column) => {
    const [i, j] = ordered(row, column);
    const letter = j === REST ? data.rest[i] : i !== j && data.pairs[(i * (2 * n - i - 3)) / 2 + j - 1];
    return letter in VERDICTS ? letter : null;
  };
  const problems = []; // [i, j] of each that is not a plain yes
  const groups = { q: [], n: [], r: [], u: [], s: [] };
  for (const i of range(n)) {
    for (const j of [...(data.pairs ? range(n - i - 1, i + 1) : []), REST]) {
      const v = verdict(i, j);
      if (!v) continue;
      groups[v].push([i, j]);
      if (v !== "s") problems.push([i, j]);
    }
  }
  const total = problems.length + groups.s.length;
  const shortened = data.pairs !== "" && data.classes.some((label) => short(label) !== label);
  let at = groups.q[0] ?? problems[0] ?? groups.s[0], corner = [0, 0];

  const panel = el("section", { class: "card evidence", "aria-label": "Evidence" });
  let leftAt = 0; // where the page stood before it moved to the evidence
  const back = el("button", { class: "back", click: () => scrollTo(0, leftAt) }, "↑ Back to the verdicts");
  const announcer = el("p", { class: "spoken", role: "status" });
  const grid = el("div"), chips = el("div", { class: "chips" }), frame = el("i");
  const menus = [0, 1].map((side) => el("select", {
    "aria-label": side ? "Against" : "Class",
    // One menu never moves the other, so the arrow keys may pass over a class against itself.
    change: () => {
      const [i, j] = menus.map((menu) => +menu.value);
      if (!verdict(i, j)) return panel.replaceChildren(el("h2", {}, i === j ? "Choose two different classes" : "This problem was not posed"));
      open(i, j);
      if (side && matchMedia("(pointer: coarse)").matches) reveal();
    },
  }, [...(side && !data.pairs ? [] : range(n)), ...(side && data.rest ? [REST] : [])]
    .map((k) => el("option", { value: k }, name(k)))));
  const list = total > 1 && (n > WINDOW || shortened) && finder(groups, [...data.classes, name(REST)], open);

  function button(i, j, ...text) {
    const v = verdict(i, j);
    if (!v) return null;
    const label = `${name(i)} vs ${name(j)}: ${VERDICTS[v][1]}`;
    return el("button", {
      class: v, title: label, "aria-label": label, "data-at": [i, j],
      click: (event) => open(i, j, event, true),
      keydown: (event) => {
        if (!(event.key in STEPS) || event.altKey || event.metaKey) return;
        event.preventDefault();
        const step = STEPS[event.key], [down, across] = j === REST ? [sum(step), 0] : step;
        let [row, column] = [i + down, j + across];
        if (row === column) [row, column] = [row + down, column + across];
        if (row >= 0 && row < n && (j === REST || (column >= 0 && column < n))) open(row, column, null, true);
      },
    }, VERDICTS[v][0], text);
  }

  function drawMatrix() {
    const [rows, columns] = corner.map((from) => range(shown, from));
    const longest = Math.max(...data.classes.map((label) => label.length));
    const head = (k, scope) => el("th", { scope, title: name(k) }, el("span", {}, short(name(k))));
    grid.replaceChildren(el("table", {
      class: longest > 3 ? "matrix long" : "matrix", "aria-label": "Verdicts, class by class",
      style: `--count: ${shown}; --head: ${Math.min(longest + 1, 11.5)}ch`,
    },
    el("thead", {}, el("tr", {}, el("td"), columns.map((j) => head(j, "col")))),
    el("tbody", {}, rows.map((i) =>
      el("tr", {}, head(i, "row"), columns.map((j) => el("td", {}, button(i, j))))))));
    frame.style.cssText = `top: ${(100 * corner[0]) / n}%; left: ${(100 * corner[1]) / n}%;` +
      `width: ${(100 * shown) / n}%; height: ${(100 * shown) / n}%`;
  }

  function map() {
    const colours = { s: [200, 221, 247], n: [150, 45, 5], q: [255, 196, 0], r: [0, 150, 136],
      u: [140, 140, 140], null: [255, 255, 255] };
    const canvas = el("canvas", {
      role: "img", "aria-label": "A map of every pair",
      click: (event) => {
        const [i, j] = [event.offsetY, event.offsetX].map(
          (offset) => Math.max(0, Math.min(n - 1, Math.floor((offset * n) / canvas.clientWidth))));
        open(i, i !== j ? j : j ? j - 1 : 1, event);
      },
    });
    // Where pairs share a dot, the outcome that a list would put first shows.
    const side = Math.min(n, 250), dots = Array(side * side).fill("s");
    const dot = (k) => Math.floor((k * side) / n);
    if (side === n) for (const k of range(n)) dots[k * n + k] = null;
    for (const v of "urnq") {
      for (const [i, j] of groups[v].filter((problem) => problem[1] !== REST)) {
        dots[dot(i) * side + dot(j)] = dots[dot(j) * side + dot(i)] = v;
      }
    }
    paint(canvas, side, side, (k) => colours[dots[k]]);
    return [heading(`All ${count(n)} classes`), el("div", { class: "map" }, canvas, frame),
      note("Dark: not separable. ", groups.q.length > 0 && "Yellow: quasi-separated. ",
        groups.r.length > 0 && "Green: separable only by rounding. ",
        groups.u.length > 0 && "Grey: undecided. ", "The frame is the matrix above; click to move it.")];
  }

  function evidence(i, j) {
    const found = data.details[ordered(i, j)], v = verdict(i, j);
    if (found?.positive === j) [i, j] = [j, i];
    const names = [name(i), name(j)];
    const size = data.sizes[i]; // null for a tag whose rows were not counted
    const sizes = size === null ? [] : [size, j === REST ? data.rest_sizes[i] : data.sizes[j]];
    const title = announcer.textContent = `${names.join(" vs ")}: ${VERDICTS[v][1]}`;
    let body = v !== "u" && !found?.constant && note("This page holds no evidence for this problem. ",
      "sepgpu check --report, with --class for its classes, shows it.");
    try {
      if (found?.distances) body = showYes(data, found, names, sizes);
      else if (found?.sides) body = showNo(data, found, names);
      else if (found?.table) body = [table(...found.table.slice(0, 3)), note(found.table[3])];
    } catch {
      body = note("This evidence is damaged.");
    }
    const [said, ...more] = found?.says ?? [];
    return [el("h2", {}, mark(v), title), said && note(said), more.map(paragraph), body];
  }

  function select(i, j, focus = false) {
    if (verdict(i, j)) at = [i, j];
    const moved = at[1] === REST ? corner : at.map((k, side) => {
      const off = k < corner[side] ? k - corner[side] : Math.max(0, k - corner[side] - shown + 1);
      const from = Math.abs(off) > 2 ? k - (shown >> 1) : corner[side] + off;
      return Math.max(0, Math.min(n - shown, from));
    });
    if (data.pairs && (`${moved}` !== `${corner}` || !grid.firstChild)) {
      corner = moved;
      drawMatrix();
    }
    // Each group of buttons is one stop for the Tab key.
    for (const group of [grid, chips]) {
      const buttons = [...group.querySelectorAll("button")];
      const current = buttons.find((one) => one.dataset.at === `${at}`);
      for (const one of buttons) {
        one.tabIndex = one === (current ?? buttons[0]) ? 0 : -1;
        one.setAttribute("aria-pressed", one === current);
      }
      if (focus) current?.focus();
    }
    menus.forEach((menu, side) => (menu.value = at[side]));
    if (list) list.highlight(ordered(...at));
    panel.replaceChildren(...el("div", {}, evidence(...at), total > 1 && back).childNodes);
  }

  // Select, and name the problem in the URL. A tap or a click also brings the evidence into view;
  // a key, whose click has no `detail`, leaves the focus in view instead.
  function open(i, j, event, focus = false) {
    select(i, j, focus);
    try {
      history.replaceState(null, "", `#${address(...at)}`);
    } catch {
      // A sandboxed frame may not change its URL.
    }
    if (event?.detail) reveal();
  }

  function reveal() {
    const { top } = panel.getBoundingClientRect();
    if (top >= 0 && top < innerHeight / 2) return;
    leftAt = scrollY;
    panel.scrollIntoView();
  }

  function address(i, j) {
    const fields = { [data.noun]: name(i), ...(j !== REST && { vs: name(j) }), ...(data.split && { split: data.split }) };
    return new URLSearchParams(fields);
  }

  function follow() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const [i, j] = [data.noun, "vs"].map((key) => data.classes.indexOf(fields.get(key)));
    if (i < 0 || (fields.has("vs") && j < 0) || fields.get("split") !== data.split) return;
    const other = fields.has("vs") ? j : REST;
    if (!verdict(i, other)) return;
    select(i, other);
    reveal();
  }

  function next(event) {
    const rank = ([i, j]) => i * (n + 1) + (j === REST ? n : j), here = rank(ordered(...at));
    open(...(problems.find((problem) => rank(problem) > here) ?? problems[0]), event);
  }

  if (data.rest) chips.append(...range(n).map((i) => button(i, REST, " ", name(i)) ?? ""));
  if (total > 1) {
    root.append(el("section", { class: "card", "aria-label": "Verdicts" },
      n > WINDOW && list.node,
      data.pairs !== "" && grid,
      shortened && note("The matrix shortens long names. The list and the evidence give them whole."),
      data.rest !== "" && [heading("Against the rest"), chips],
      el("div", { class: "controls" }, menus[0], "vs", menus[1],
        problems.length > 0 && el("button", { click: next }, "Next that is not a yes")),
      groups.q.length > 0 && note(mark("q"), "Quasi-separated: not separable as a whole, but some rows are separated."),
      groups.r.length > 0 && note(mark("r"), "Separable only by rounding: treat these as not separable."),
      el("p", { class: "note on-screen" }, "Choose a cell, or use the arrow keys, to see its evidence."),
      n <= WINDOW && list.node,
      data.pairs !== "" && n > WINDOW && map(), announcer));
  }
  root.append(panel);
  select(...at);
  addEventListener("load", follow);
  addEventListener("hashchange", follow);
}

document.querySelectorAll(".explorer").forEach(explore);
