"use strict";
// Users' text reaches the page only through textContent.
const data = JSON.parse(document.getElementById("data").textContent);
const shown = new Map(data.shown), saved = new Map(data.saved);
const FIRST_ROWS = 10, MORE_ROWS = 100, PRINTED_ROWS = 50;
const collator = new Intl.Collator("en", { numeric: true });
const number = (count) => count.toLocaleString("en");

function text(cell, kind) {
  if (cell === null) return "";
  if (kind === "share") return `${cell < 1 ? Math.min(99, Math.round(100 * cell)) : 100}%`;
  return kind === "count" ? number(cell) : shown.get(cell) ?? cell;
}

function sortKey(cell, kind) {
  if (cell === null || kind !== "record") return cell;
  const [right, checked] = cell.replaceAll(",", "").split(" of ");
  return right / checked;
}

function field(cell) {
  const safe = String(saved.get(cell) ?? cell ?? "");
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function download(name, rows) {
  // Excel reads a CSV as UTF-8 only if it starts with a byte order mark.
  const lines = rows.map((row) => row.map(field).join(",") + "\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
  link.download = `${name}.csv`;
  link.click();
}

function activate(box) {
  const find = (selector) => box.querySelector(selector);
  const list = data.lists[box.id], { columns, rows } = data.tables[list.table];
  const all = list.rows.map((row) => rows[row]);
  let sorted = all, matching = all, limit = FIRST_ROWS;

  function draw(count = limit) {
    const body = document.createElement("tbody");
    for (const row of matching.slice(0, count)) {
      const line = body.insertRow();
      columns.forEach(([title, kind], column) => {
        const cell = line.insertCell();
        cell.className = kind;
        cell.dataset.title = title;
        cell.appendChild(document.createElement("bdi")).textContent = text(row[column], kind);
      });
    }
    find("tbody").replaceWith(body);
    find(".showing").textContent = `Showing ${number(body.rows.length)} of ${number(matching.length)}.`;
    find(".more").hidden = count >= matching.length;
  }

  function search() {
    const wanted = find("input").value.trim().toLowerCase();
    const holds = (cell) => typeof cell === "string" && cell.toLowerCase().includes(wanted);
    const isIt = (row) => row[0].toLowerCase() === wanted;
    // A short id is part of many other cells, so the row with just that id goes first.
    matching = wanted ? [...sorted.filter(isIt), ...sorted.filter((row) => !isIt(row) && row.some(holds))] : sorted;
    limit = FIRST_ROWS;
    draw();
  }

  function sortBy(header, column) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const each of box.querySelectorAll("th")) each.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = all.map((row) => [sortKey(row[column], columns[column][1]), row]);
    keyed.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
    });
    sorted = keyed.map(([, row]) => row);
    search();
  }

  box.querySelectorAll("th").forEach((header, column) => {
    const button = document.createElement("button");
    button.textContent = header.textContent;
    button.onclick = () => sortBy(header, column);
    header.replaceChildren(button);
  });
  find("input").oninput = search;
  find(".more").onclick = () => draw((limit += MORE_ROWS));
  find(".download").onclick = () => {
    // The expert's sheet shows no label of crowdd's, which would sway them.
    if (box.id === "expert") download(box.id, [["task", "label"], ...matching.map((row) => [row[0], ""])]);
    else download(box.id, [columns.map(([title]) => title.toLowerCase()), ...matching]);
  };
  find(".copy").onclick = () =>
    navigator.clipboard.writeText(matching.map((row) => field(row[0])).join("\n")).then(
      () => (find(".showing").textContent = `Copied ${number(matching.length)}.`),
      () => (find(".showing").textContent = "The browser refused to copy. Download the CSV."),
    );
  addEventListener("beforeprint", () => draw(Math.max(limit, PRINTED_ROWS)));
  addEventListener("afterprint", () => draw());
  find(".tools").hidden = false;
  draw();
}

document.querySelectorAll(".listing").forEach(activate);
