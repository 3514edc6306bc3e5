// The searchable list of problems. It runs as one script with explorer.js, whose helpers it uses.
"use strict";

const LISTED = 2000; // lines that the list adds at a time

// Whether a name holds a search's word. A number must match whole: 4 does not find 14.
const holds = (name, word) => (/^\d+$/.test(word) ? name.split(/\D+/).includes(word) : name.includes(word));

// A searchable list of problems. `groups` has the [i, j] of each, under its verdict's letter.
function finder(groups, names, open) {
  const lower = names.map((name) => name.toLowerCase());
  const list = el("ul", { class: "listing", "aria-label": "Problems", keydown: step });
  const tally = el("p", { class: "note on-screen", role: "status" });
  const more = el("button", { click: extend }, "List more");
  const search = el("input", { type: "search", placeholder: "Search by name", "aria-label": "Search by name", input: filter });
  const kinds = Object.keys(VERDICTS).filter((v) => groups[v].length);
  const kind = el("select", { "aria-label": "Outcome", change: filter }, el("option", { value: "" }, "every outcome"),
    kinds.map((v) => el("option", { value: v }, `${VERDICTS[v][1].split(",")[0]} (${count(groups[v].length)})`)));
  const omitted = el("p", { class: "note on-paper" });
  let found, current;

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter((word) => word && word !== "vs");
    const hits = words.map((word) => lower.map((name) => holds(name, word)));
    const wanted = ([i, j]) => hits.every((hit) => hit[i] || hit.at(j));
    found = (kind.value ? [kind.value] : kinds).flatMap((v) => groups[v].filter(wanted).map((at) => ({ v, at })));
    list.classList.toggle("unfiltered", !words.length && !kind.value);
    list.replaceChildren();
    list.scrollTop = 0;
    extend();
  }

  function extend() {
    const from = list.children.length;
    list.append(...found.slice(from, from + LISTED).map(({ v, at: [i, j] }) => el("li", {},
      el("button", { tabindex: -1, "data-listed": [i, j], click: (event) => open(i, j, event) }, mark(v),
        el("span", {}, names[i], el("em", {}, " vs "), names.at(j), el("span", { class: "spoken" }, `: ${VERDICTS[v][1]}`))))));
    const all = list.children.length === found.length;
    more.hidden = all;
    tally.textContent = !found.length ? "No problem matches."
      : `${all ? "" : `The first ${count(list.children.length)} of `}${count(found.length)} found. Choose one to see its evidence.`;
    omitted.textContent = list.classList.contains("unfiltered") && (all || found[list.children.length].v === "s")
      ? `The ${count(groups.s.length)} problems that are not listed are separable.`
      : "This is a part of the list; --json saves every verdict.";
    highlight(current);
  }

  function step(event) {
    const line = event.target.closest("li");
    const to = { ArrowUp: line?.previousSibling, ArrowDown: line?.nextSibling }[event.key]?.firstChild;
    if (!to) return;
    event.preventDefault();
    to.focus();
    to.click();
  }

  // The list is one stop for the Tab key.
  function highlight(at) {
    current = at;
    for (const one of list.querySelectorAll("[tabindex='0']")) {
      one.tabIndex = -1;
      one.removeAttribute("aria-current");
    }
    const chosen = list.querySelector(`[data-listed="${at}"]`);
    chosen?.setAttribute("aria-current", true);
    (chosen ?? list.querySelector("button"))?.setAttribute("tabindex", 0);
  }

  filter();
  const node = el("div", { class: "finder" }, heading("Every problem, the separable ones last"),
    el("div", { class: "controls" }, search, kind), list, el("div", { class: "controls" }, tally, more), omitted);
  return { node, highlight };
}
