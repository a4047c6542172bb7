"use strict";
// The grid of nodes, and the search.
const MOST_ROWS = 120;
const MOST_COLUMNS = 40;
const busiest = data.metrics.map((_, metric) =>
  data.nodes.reduce((most, node) => Math.max(most, ...node.loads.map((loads) => loads[metric])), 1),
);
const limited = [...data.metrics.keys()].filter((metric) => data.nodes.some((node) => node.limits[metric]));
let tiles = [];

/** The labels along one axis. Too many fault domains are folded into their parents; anything else, into one. */
function axis(key, none, most) {
  let labels = data.nodes.map((node) => node[key] ?? none);
  while (new Set(labels).size > most) {
    const parents = labels.map((label) => label.replace(/\/[^/]*$/, ""));
    labels = key === "fault" && parents.some((parent, at) => parent !== labels[at]) ? parents : labels.map(() => "all");
  }
  const sorted = [...new Set(labels)].sort(new Intl.Collator("en", { numeric: true }).compare);
  return { sorted, positions: labels.map((label) => sorted.indexOf(label)) };
}
const rows = axis("fault", "no fault domain", MOST_ROWS);
const columns = axis("upgrade", "no upgrade domain", MOST_COLUMNS);

/** A node's highest share of a capacity; for a metric that has none anywhere, of the busiest node's load. */
function usage(node, side, metrics) {
  const result = { percent: null, level: "" };
  for (const metric of metrics) {
    const load = node.loads[side][metric];
    const [declared, normal, total] = node.limits[metric] ?? (limited.includes(metric) ? [] : [busiest[metric]]);
    if (declared === undefined) continue;
    result.percent = Math.max(result.percent, Math.ceil((100 * load) / Math.max(1, declared)));
    if (load > (total ?? Infinity)) result.level = "over";
    else if (load > normal) result.level ||= "reserve";
  }
  return result;
}

function describeNode(node) {
  const change = (values) => [...new Set(values)].map(number).join(" → ");
  const loads = data.metrics.map((name, metric) => {
    const limit = node.limits[metric] ? ` of ${number(node.limits[metric][0])}` : "";
    return `${name}: ${change(node.loads.map((loads) => loads[metric]))}${limit}`;
  });
  const facts = [node.name, node.type, node.fault, node.upgrade, node.state].filter(Boolean);
  return [facts.join(" · "), `Replicas: ${change(node.replicas)}`, ...loads];
}

function drawNode(node, side, metrics, detail) {
  const { percent, level } = usage(node, side, metrics);
  const lightness = 94 - 54 * (Math.min(percent ?? 0, 100) / 100) ** 2.4;
  const state = node.state === "up" ? "" : node.state === "down" ? "down" : "draining";
  const tile = make("div", `node ${level} ${state} ${lightness < 54 ? "dark" : ""}`);
  const shown = node.state === "down" ? "down" : percent === null ? "–" : `${percent}%`;
  if (detail === "named") tile.append(node.name, make("b", "", shown));
  if (detail === "numbered" && node.state !== "down") tile.append(shown);
  tile.style.setProperty("--fill", `hsl(212 62% ${lightness}%)`);
  tile.onmouseenter = () => (tile.title = describeNode(node).join("\n"));
  tile.onclick = () => search((byId("search").value = node.name));
  return tile;
}

function drawGrid(side, metrics) {
  const width = columns.sorted.length;
  const cells = Array.from({ length: rows.sorted.length * width }, () => []);
  data.nodes.forEach((_, at) => cells[rows.positions[at] * width + columns.positions[at]].push(at));
  const fullest = cells.reduce((most, cell) => Math.max(most, cell.length), 1);
  const [detail, fit, height] =
    data.nodes.length <= 40 ? ["named", 6, 52] : data.nodes.length <= 250 ? ["numbered", 13, 24] : ["plain", 50, 12];
  const lines = Math.ceil(fullest / Math.max(1, Math.floor((fit * (3 - sides.length)) / width)));
  const across = Math.ceil(fullest / lines);
  const grid = make("div", `grid ${detail}`, make("div"));
  grid.style.gridTemplateColumns = `fit-content(150px) repeat(${width}, minmax(${(across * 400) / fit}px, 1fr))`;
  grid.style.setProperty("--across", across);
  grid.style.setProperty("--height", `${height}px`);
  const label = (className, text) => Object.assign(make("div", className, text), { title: text });
  grid.append(...columns.sorted.map((text) => label("axis", text)));
  const drawn = data.nodes.map((node) => drawNode(node, side, metrics, detail));
  cells.forEach((members, at) => {
    if (at % width === 0) grid.append(label("axis row", rows.sorted[at / width]));
    const cell = grid.appendChild(make("div", "cell"));
    members.forEach((member) => cell.append(drawn[member]));
  });
  tiles[side] = drawn;
  const panel = make("div", "", make("h3", "", sides[side]), grid);
  panel.style.setProperty("--least", `${Math.max(480, (width * across * 400) / fit + 100)}px`);
  return panel;
}

function drawGrids() {
  const chosen = byId("metric").value;
  const metrics = chosen ? [Number(chosen)] : limited.length ? limited : [...data.metrics.keys()];
  byId("grids").replaceChildren(...sides.map((_, side) => drawGrid(side, metrics)));
  search(byId("search").value);
}

function drawPartition(partition) {
  const holds = (codes, code) => codes.some((other) => other >> 1 === code >> 1);
  const chip = (code, change) =>
    make("span", `chip ${change} ${code & 1 ? "primary" : ""}`, data.nodes[code >> 1].name + (code & 1 ? " ★" : ""));
  const item = make("li", "", partitionName(partition), " ");
  partition.before.filter((code) => !holds(partition.after, code)).forEach((code) => item.append(chip(code, "gone")));
  partition.after.forEach((code) => item.append(chip(code, holds(partition.before, code) ? "" : "new")));
  const short = partition.service.target - partition.after.length;
  if (short > 0) item.append(make("span", "chip alert", `${short} unplaced`));
  return item;
}

/** Lists the partitions on the node named `query`, or else those of the services that it matches. */
function search(query) {
  const wanted = query.trim().toLowerCase();
  byId("grids").classList.toggle("searching", wanted !== "");
  if (!wanted) return byId("found").replaceChildren();
  const exact = data.services.filter((service) => service.name.toLowerCase() === wanted);
  const node = exact.length ? -1 : data.nodes.findIndex((node) => node.name.toLowerCase() === wanted);
  const services = new Set(exact.length ? exact : data.services.filter(({ name }) => name.toLowerCase().includes(wanted)));
  const isOnNode = ({ before, after }) => [...before, ...after].some((code) => code >> 1 === node);
  const found = partitions.filter(node < 0 ? ({ service }) => services.has(service) : isOnNode);
  tiles.forEach((drawn, side) => {
    const hits = new Set(node < 0 ? found.flatMap((one) => (side ? one.after : one.before).map((code) => code >> 1)) : [node]);
    drawn.forEach((tile, at) => tile.classList.toggle("hit", hits.has(at)));
  });
  const [title, ...facts] =
    node < 0 ? [`${counted(services.size, "service")}, ${counted(found.length, "partition")}`] : describeNode(data.nodes[node]);
  facts.push("★ primary" + (sides.length > 1 ? "; struck out: leaves; green: arrives" : ""));
  byId("found").replaceChildren(make("h3", "", title), make("p", "muted", facts.join(" · ")), pagedList(found, drawPartition, 20));
}

byId("metric").append(
  new Option(limited.length ? "Fullest metric" : "Share of the busiest node", ""),
  ...data.metrics.map((name, metric) => new Option(limited.includes(metric) ? name : `${name} (of the busiest)`, metric)),
);
byId("metric").onchange = drawGrids;
byId("search").oninput = (event) => search(event.target.value);
drawGrids();
