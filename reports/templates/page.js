// The page reads without this. It adds the report's age, sorting, filtering and copy buttons.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function showAge() {
  const written = document.getElementById("written");
  if (!written) return;
  const hours = (Date.now() - Date.parse(written.dateTime)) / 36e5;
  const [size, unit] = hours < 1 ? [hours * 60, "minute"] : hours < 72 ? [hours, "hour"] : [hours / 24, "day"];
  const count = Math.max(0, Math.round(size));
  document.getElementById("age").textContent = `${count} ${unit}${count === 1 ? "" : "s"} old.`;
  document.getElementById("stale").hidden = !(hours > Number(written.dataset.staleHours));
}

function button(text, onClick) {
  const element = Object.assign(document.createElement("button"), { type: "button", textContent: text });
  element.addEventListener("click", () => onClick(element));
  return element;
}

function sortBy(heading) {
  const table = heading.closest("table");
  const isNumber = heading.classList.contains("num");
  const current = heading.getAttribute("aria-sort");
  const isDescending = current ? current === "ascending" : isNumber;
  all("thead th", table).forEach((each) => each.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replace(/[,<]/g, "")) || 0;
  const words = new Intl.Collator(undefined, { numeric: true });
  const compare = isNumber ? (a, b) => number(a) - number(b) : (a, b) => words.compare(text(a), text(b));
  const rows = [...table.tBodies[0].rows].sort((a, b) => (isDescending ? compare(b, a) : compare(a, b)));
  table.tBodies[0].append(...rows);
}

function setUpQueue(queue) {
  const tools = queue.querySelector(".tools");
  const [search, unreviewed] = all("input", tools);
  const rows = all("tbody tr", queue);
  tools.hidden = false;
  const filter = () => {
    const wanted = search.value.toLowerCase();
    for (const row of rows) {
      row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted) || (unreviewed.checked && "reviewed" in row.dataset);
    }
    for (const folder of all(":scope > details", queue)) {
      folder.hidden = !folder.querySelector("tbody tr:not([hidden])");
      folder.open ||= Boolean(wanted);
    }
    tools.querySelector("[role=status]").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} listed paths`;
  };
  search.addEventListener("input", filter);
  unreviewed.addEventListener("change", filter);
  tools.querySelector("select").addEventListener("change", ({ target }) => {
    // A quoted path may hold these words too, so quoted text is matched first and left as it is.
    for (const command of all(".command", queue)) {
      command.textContent = command.textContent.replace(/'[^']*'|"'"|--as \S+/g, (found) => (found[0] === "-" ? `--as ${target.value}` : found));
    }
  });
}

async function copy(command, element) {
  getSelection().selectAllChildren(command);
  const isCopied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  element.textContent = isCopied ? "Copied" : "Selected";
  setTimeout(() => (element.textContent = "Copy"), 1500);
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  const folded = target?.matches("details") ? target : target?.nextElementSibling;
  if (folded?.matches("details")) folded.open = true;
}

showAge();
setInterval(showAge, 6e4);
for (const heading of all(".sortable thead th")) heading.replaceChildren(button(heading.textContent, () => sortBy(heading)));
for (const command of all(".command")) {
  command.after(Object.assign(button("Copy", (element) => copy(command, element)), { className: "copy" }));
}
all(".queue").forEach(setUpQueue);
openTarget();
addEventListener("hashchange", openTarget);
