"use strict";
// Violations, waves and the solver's progress.
const MARKS = ["ignores constraints", "exposed", "detour"];

function drawCause({ message, rules, hints = [], remedies }) {
  const line = (className, label, text) => make("p", "", make("span", `chip ${className}`, label), text);
  return make(
    "li",
    "cause",
    make("b", "", message),
    ...rules.map((cited) => line("alert", cited.rule, cited.message)),
    ...hints.map((hint) => line("", "hint", hint)),
    ...remedies.map((remedy) => line("new", "remedy", remedy.message)),
  );
}

function drawViolations() {
  const section = byId("violations");
  if (data.causes.length) section.append(pagedList(data.causes, drawCause, 4));
  if (data.warnings.length) section.append(pagedList(data.warnings, (text) => make("li", "", text), 4));
  data.violations.forEach(({ rules, listed }, side) => {
    const count = Object.values(rules).reduce((sum, found) => sum + found, 0);
    const cut = count > listed.length ? `, of which ${number(listed.length)} are listed` : "";
    section.append(make("h3", count ? "" : "fine", `${sides[side]}: ${count ? counted(count, "violation") + cut : "no violations"}`));
    section.append(make("p", "muted", Object.entries(rules).map(([rule, found]) => `${number(found)} ${rule}`).join(" · ")));
    section.append(pagedList(listed, ([rule, text]) => make("li", "", make("span", "chip alert", rule), text), 4));
  });
}

const markChip = (bit, text) => make("span", MARKS[bit] === "detour" ? "chip" : "chip alert", text);

function drawStep([action, partition, from, to, marks]) {
  const place = (word, node) => (node === null ? "" : ` ${word} ${data.nodes[node].name}`);
  const text = `${partitionName(partitions[partition])}${place("from", from)}${place("to", to)} `;
  const chips = MARKS.flatMap((mark, bit) => (marks & (1 << bit) ? [markChip(bit, mark)] : []));
  return make("li", "", make("span", "chip", action), text, ...chips);
}

function drawWave(steps, at, longest) {
  const tally = (test) => steps.filter(test).length;
  const actions = ["move", "swap", "add", "drop"].map((name) => [tally(([action]) => action === name), name]);
  const text = actions.filter(([count]) => count).map(([count, name]) => counted(count, name)).join(", ");
  const marks = MARKS.map((mark, bit) => [tally((step) => step[4] & (1 << bit)), mark, bit]).filter(([count]) => count);
  const chips = marks.map(([count, mark, bit]) => markChip(bit, `${mark}: ${number(count)}`));
  const length = make("div", "length");
  length.style.width = `${(100 * steps.length) / longest}%`;
  const wave = make("details", "wave", make("summary", "", `Wave ${at + 1}`, length, make("span", "", text, " ", ...chips)));
  wave.addEventListener("toggle", () => wave.append(pagedList(steps, drawStep, 50)), { once: true });
  wave.open = data.waves.length <= 6 && longest <= 6;
  return make("li", "", wave);
}

function drawWaves() {
  const section = byId("waves");
  section.hidden = !data.waves && !data.refusal;
  if (data.refusal) section.append(pagedList(data.refusal, (text) => make("li", "", text), 12));
  if (!data.waves) return;
  const longest = data.waves.reduce((most, steps) => Math.max(most, steps.length), 1);
  if (!data.waves.length) section.append(make("p", "fine", "Nothing changes."));
  section.append(pagedList([...data.waves.entries()], ([at, steps]) => drawWave(steps, at, longest), 12));
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}

function drawTrace({ name, unit, points }) {
  const [left, right, top, bottom] = [62, 570, 10, 140];
  const [start, [end, value, bound]] = [points[0][0], points.at(-1)];
  const highest = points.reduce((most, [, value, bound]) => Math.max(most, value ?? 0, bound), 0) || 1;
  const least = points.reduce((least, [, , bound]) => Math.min(least, bound), highest);
  const lowest = least < highest ? least : 0;
  const x = (seconds) => left + (right - left - 20) * (end > start ? (seconds - start) / (end - start) : 0);
  const y = (amount) => bottom - ((bottom - top) * (amount - lowest)) / (highest - lowest);
  const line = (column, className) => {
    const known = points.filter((point) => point[column] !== null);
    const d = known.map((point, at) => (at ? `H${x(point[0])}V` : `M${x(point[0])} `) + y(point[column])).join("");
    return shape("path", { d: d && `${d}H${right}`, class: className });
  };
  const text = (x, y, anchor, words) => shape("text", { x, y, "text-anchor": anchor }, words);
  const chart = shape("svg", { viewBox: "0 0 580 160", role: "img", "aria-label": `${name} over time` });
  for (const amount of [lowest, (lowest + highest) / 2, highest]) {
    chart.append(shape("path", { d: `M${left} ${y(amount)}H${right}` }), text(left - 6, y(amount) + 4, "end", number(amount) + unit));
  }
  for (const seconds of new Set([start, end])) chart.append(text(x(seconds), 156, "middle", `${number(seconds)} s`));
  chart.append(line(1, "value"), line(2, "bound"));
  const title = `${name}: value ${value === null ? "unknown" : number(value) + unit} (solid), proved bound ${number(bound)}${unit} (dashed)`;
  byId("progress").append(make("h3", "", title), chart);
  byId("progress").hidden = false;
}

drawViolations();
drawWaves();
data.traces.forEach(drawTrace);
