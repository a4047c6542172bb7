"use strict";
// What the other scripts share. Names reach the page only as text nodes and attribute values.
const data = JSON.parse(document.getElementById("data").textContent);
const sides = ["Today", "After the plan"].slice(0, data.violations.length);
const partitions = data.services.flatMap((service) =>
  service.partitions.map(([id, placements]) => ({ service, id, before: placements[0], after: placements.at(-1) })),
);

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
const partitionName = ({ service, id }) => service.name + (service.partitions.length > 1 ? ` partition ${id}` : "");

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** A list that draws `first` items, and more at a click. */
function pagedList(items, draw, first) {
  const list = make("ul");
  const more = make("button");
  const show = (count) => {
    list.append(...items.slice(list.children.length, list.children.length + count).map(draw));
    more.hidden = list.children.length === items.length;
    more.textContent = `Show more (${number(items.length - list.children.length)} left)`;
  };
  more.onclick = () => show(200);
  show(first);
  return make("div", "", list, more);
}
