// Only what is open is built, so that a tree of any size shows at once. Names go in as text, never as markup.
"use strict";
const PAGE = 100;
const { names, parents, edges, comparisons, models } = JSON.parse(document.getElementById("tree-data").textContent);
const [tree, search, picker, statusLine] = ["tree", "search", "model", "status"].map((id) => document.getElementById(id));
const children = new Map();
for (let at = 0; at < edges.length; at += 2) append(children, edges[at + 1], edges[at]);
const opened = new Set();
let scores, violations, lowerNames;

function append(map, key, value) {
  if (!map.has(key)) map.set(key, []);
  map.get(key).push(value);
}

function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...content);
  return made;
}

function pathAbove(concept) {
  const path = [];
  let above = parents[concept];
  for (; above >= 0 && path.length < 3; above = parents[above]) path.unshift(names[above]);
  return (above >= 0 ? ["…", ...path] : path).join(" › ");
}

function violationText(concept, at) {
  const [comparison, wanted, intruder, tied] = models[picker.selectedIndex].violations.slice(at + 1, at + 5);
  const [property, near, far] = comparisons[comparison];
  const [how, than] = tied ? ["as near", "as"] : ["nearer", "than"];
  return `${property}: “${names[concept]}” is ${how} to its ${far} “${names[intruder]}” ${than} to its ${near} “${names[wanted]}”`;
}

function row(concept, withPath) {
  const score = scores[concept];
  const badge = element("span", "score", score < 0 ? "–" : String(score));
  if (score >= 0) badge.style.setProperty("--share", `${Math.max(0, 2 * (score - 50))}%`);
  const below = children.get(concept) ?? [];
  const label = [badge, names[concept]];
  if (below.length) label.push(element("small", "", `${below.length} below`));
  if (withPath) label.push(element("small", "", pathAbove(concept)));
  if (!below.length && !violations.has(concept)) return element("div", "leaf", ...label);
  const details = element("details", "", element("summary", "", ...label));
  details.addEventListener("toggle", () => {
    opened[details.open ? "add" : "delete"](concept);
    if (!details.open || details.children.length > 1) return;
    const found = (violations.get(concept) ?? []).map((at) => element("li", "", violationText(concept, at)));
    const inside = element("div", "inside", element("ul", "violations", ...found));
    list(inside, weakestFirst(below), false);
    details.append(inside);
  });
  details.open = opened.has(concept);
  return details;
}

function weakestFirst(concepts) {
  const rank = (concept) => (scores[concept] < 0 ? 101 : scores[concept]);
  return [...concepts].sort((a, b) => rank(a) - rank(b));
}

function list(container, concepts, withPath) {
  const rows = concepts.slice(0, PAGE).map((concept) => row(concept, withPath));
  container.append(...rows);
  if (concepts.length > PAGE) {
    const more = element("button", "", `Show more (${concepts.length - PAGE} left)`);
    more.addEventListener("click", () => {
      more.remove();
      list(container, concepts.slice(PAGE), withPath).find((made) => made.tagName === "DETAILS")?.firstChild.focus();
    });
    container.append(more);
  }
  return rows;
}

function show() {
  const query = search.value.trim().toLowerCase();
  tree.replaceChildren();
  if (!query) {
    const roots = [...names.keys()].filter((concept) => parents[concept] < 0);
    if (roots.length === 1) opened.add(roots[0]);
    statusLine.textContent = "Weakest first.";
    list(tree, weakestFirst(roots), false);
    return;
  }
  lowerNames ??= names.map((name) => name.toLowerCase());
  const matches = [...names.keys()].filter((concept) => lowerNames[concept].includes(query));
  statusLine.textContent = `${matches.length} found.`;
  list(tree, matches.sort((a, b) => names[a].length - names[b].length), true);
}

function pickModel() {
  const model = models[picker.selectedIndex];
  scores = model.scores;
  violations = new Map();
  for (let at = 0; at < model.violations.length; at += 5) append(violations, model.violations[at], at);
  show();
}

search.addEventListener("input", show);
picker.addEventListener("change", pickModel);
pickModel();
