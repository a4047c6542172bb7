"use strict";
// The curve of `quorate tradeoff`: an objective against budgets of moves.

function chartCurve({ name, unit, points, knee, rows }) {
  const [left, right, top, bottom] = [62, 560, 14, 200];
  const known = points.filter(([, figures]) => figures);
  const amounts = known.flatMap(([, figures]) => figures);
  const [lowest, highest] = known.length ? [Math.min(...amounts), Math.max(...amounts)] : [0, 0];
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const x = (moves) => left + (right - left) * (last > first ? (moves - first) / (last - first) : 0.5);
  const y = (amount) => bottom - (bottom - top) * (highest > lowest ? (amount - lowest) / (highest - lowest) : 0.5);
  const text = (x, y, anchor, words) => shape("text", { x, y, "text-anchor": anchor }, words);
  const chart = shape("svg", { viewBox: "0 0 580 240", role: "img", "aria-label": `${name} against moves` });
  for (const amount of new Set(known.length ? [lowest, highest] : [])) {
    chart.append(shape("path", { d: `M${left} ${y(amount)}H${right}` }), text(left - 8, y(amount) + 4, "end", number(amount) + unit));
  }
  let labelled = -Infinity;
  for (const [moves] of points) {
    if (x(moves) - labelled < 30) continue;
    labelled = x(moves);
    chart.append(text(labelled, bottom + 18, "middle", number(moves)));
  }
  chart.append(text((left + right) / 2, bottom + 36, "middle", `budget of moves · ${name} is solid, its proved bound dashed`));
  ["value", "bound"].forEach((className, column) => {
    const d = known.map(([moves, figures], at) => `${at ? "L" : "M"}${x(moves)} ${y(figures[column])}`).join("");
    chart.append(shape("path", { d, class: className }));
  });
  points.forEach(([moves, figures], at) => {
    const className = !figures ? "none" : at === knee ? "knee" : "";
    const title = shape("title", {}, `${counted(moves, "move")}: ${figures ? rows[at + 1][3] : rows[at + 1].at(-1)}`);
    chart.append(shape("circle", { cx: x(moves), cy: figures ? y(figures[0]) : top, r: at === knee ? 6 : 4, class: className }, title));
  });
  return chart;
}

function drawCurve(curve) {
  const row = (cells, at) => make("tr", "", ...cells.map((cell) => make(at ? "td" : "th", "", cell)));
  const section = byId("curve");
  section.append(make("div", "columns", chartCurve(curve), make("table", "", ...curve.rows.map(row))));
  section.append(...curve.remarks.map((remark) => make("p", "muted", remark)));
  section.hidden = false;
}

if (data.curve) drawCurve(data.curve);
