"use strict";
// Only one screen of rows is ever built, so that a large study stays quick.
// Names reach the page as text nodes, never as markup.
const ROWS = 100;
const MOST_PAGES = 500;
const MOST_PRINTED_ROWS = 5000;

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("content").textContent);
const { persons, times, skills, measures } = data;
const everyone = persons.map((_, person) => person);
const groupOf = (person) => (data.group ? data.groups[data.group[person]] : "");
const folded = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const searched = everyone.map((person) => folded(`${persons[person]}\n${groupOf(person)}`));
const { compare } = new Intl.Collator(undefined, { numeric: true });
const view = { time: times.length - 1, column: null, sign: 1, first: 0, sorted: everyone, found: everyone };

const at = (person, time, skill) => (person * times.length + time) * skills.length + skill;
const percent = (share) => (share === null ? "" : `${Math.round(100 * share)}%`);
const counted = (number) => number.toLocaleString("en");

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function statusCell(place, ...details) {
  const status = data.status[place];
  return element("td", { class: `status status-${status}` }, data.statuses[status], ...details);
}

// The table

const columns = [
  { title: "Student", order: (a, b) => compare(persons[a], persons[b]) },
  ...(data.group ? [{ title: "Group", order: (a, b) => compare(groupOf(a), groupOf(b)) }] : []),
  ...skills.map((title, skill) => {
    const rank = (person) => {
      const place = at(person, view.time, skill);
      const within = measures["chance of mastery"][place] ?? measures["share of points"][place];
      return 2 * data.status[place] + within;
    };
    return { title, order: (a, b) => rank(a) - rank(b) };
  }),
];

function row(person) {
  const link = element("a", { href: `#student-${person + 1}` }, persons[person]);
  const cells = skills.map((_, skill) => {
    const place = at(person, view.time, skill);
    return statusCell(place, element("small", {}, percent(measures["chance of mastery"][place])));
  });
  const group = data.group ? [element("td", {}, groupOf(person))] : [];
  return element("tr", {}, element("th", { scope: "row" }, link), ...group, ...cells);
}

function draw(first = view.first, size = ROWS) {
  const shown = view.found.slice(first, first + size);
  const when = times.length > 1 ? `, at ${times[view.time]}` : "";
  $("students").tBodies[0].replaceChildren(...shown.map(row));
  $("count").textContent = shown.length
    ? `Students ${counted(first + 1)} to ${counted(first + shown.length)} of ` +
      `${counted(view.found.length)}${when}, with their chances of mastery.`
    : "No student matches.";
  $("previous").disabled = !first;
  $("next").disabled = first + size >= view.found.length;
  $("all-pages").disabled = !shown.length;
}

function search() {
  const wanted = folded($("search").value.trim());
  view.found = view.sorted.filter((person) => searched[person].includes(wanted));
  view.first = 0;
  draw();
}

function sort() {
  const { column, sign } = view;
  view.sorted = column ? [...everyone].sort((a, b) => sign * column.order(a, b)) : everyone;
  for (const { heading } of columns) heading.removeAttribute("aria-sort");
  column?.heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  search();
}

function turn(pages) {
  view.first += pages * ROWS;
  draw();
  $("count").scrollIntoView();
}

// A page for each student

function result(person, time, skill) {
  const place = at(person, time, skill);
  const label = times.length > 1 ? `${skills[skill]}, ${times[time]}` : skills[skill];
  const figures = [
    percent(measures["chance of mastery"][place]),
    percent(measures["share of points"][place]),
    `${measures.responses[place]}`,
  ];
  if (measures.score) {
    const [score, sd] = [measures.score[place], measures.sd[place]];
    figures.push(score === null ? "" : `${score.toFixed(1)} ± ${(2 * sd).toFixed(1)}`);
  }
  const cells = figures.map((figure) => element("td", {}, figure));
  return element("tr", {}, element("th", { scope: "row" }, label), statusCell(place), ...cells);
}

function growth(person) {
  const lines = skills.map((name, skill) => {
    const chance = data.growth[person * skills.length + skill];
    const finding = chance >= data.grew ? "probably grew" : "no clear sign of growth";
    const text = chance === null ? "not measured" : `${finding} (a chance of ${percent(chance)})`;
    return element("li", {}, `${name}: ${text}`);
  });
  return [element("h3", {}, `Growth from ${times[0]} to ${times.at(-1)}`), element("ul", {}, ...lines)];
}

function sheet(person) {
  const titles = ["Skill", "Result", "Chance of mastery", "Points earned", "Items answered"];
  if (measures.score) titles.push("Score, with its margin");
  const head = element("tr", {}, ...titles.map((title) => element("th", {}, title)));
  const rows = skills.flatMap((_, skill) => times.map((_, time) => result(person, time, skill)));
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
  return element(
    "article",
    { class: "sheet" },
    element("h2", {}, `Student: ${persons[person]}`),
    ...(data.group ? [element("p", {}, `Group: ${groupOf(person)}`)] : []),
    element("div", {}, table),
    ...(data.growth ? growth(person) : []),
    ...$("key").cloneNode(true).children,
  );
}

function route() {
  const person = Number(location.hash.match(/^#student-(\d+)$/)?.[1]) - 1;
  const start = view.found.length > MOST_PAGES ? view.first : 0;
  const many = location.hash === "#pages" ? view.found.slice(start, start + MOST_PAGES) : [];
  const chosen = person in persons ? [person] : many;
  $("sheets").replaceChildren(...chosen.map(sheet));
  $("pages-count").textContent = many.length
    ? `Students ${counted(start + 1)} to ${counted(start + many.length)} of ${counted(view.found.length)}.`
    : "";
  $("list").hidden = chosen.length > 0;
  $("pages").hidden = !chosen.length;
}

for (const column of columns) {
  const button = element("button", {}, column.title);
  column.heading = element("th", { scope: "col" }, button);
  button.onclick = () => {
    view.sign = view.column === column ? -view.sign : 1;
    view.column = column;
    sort();
  };
}
$("students").tHead.append(element("tr", {}, ...columns.map(({ heading }) => heading)));
$("time").append(...times.map((time) => element("option", {}, time)));
$("time").selectedIndex = view.time;
$("time").onchange = () => {
  view.time = $("time").selectedIndex;
  sort();
};
$("when").hidden = times.length === 1;
$("search").oninput = search;
$("previous").onclick = () => turn(-1);
$("next").onclick = () => turn(1);
$("all-pages").onclick = () => (location.hash = "pages");
$("print").onclick = () => print();
onbeforeprint = () => $("list").hidden || draw(0, MOST_PRINTED_ROWS);
onafterprint = () => draw();
onhashchange = route;
search();
route();
