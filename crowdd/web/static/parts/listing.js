// A table, and a long list that the server searches, sorts and pages.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { live } from "../core/live.js";
import { rememberQuery } from "../core/routes.js";

const PAGE_ROWS = 50;
const TYPING_PAUSE_MS = 200;

/** A column is { title, cell(row), class, sort }. The class "wide" hides it on a phone. */
export function table(columns, rows, { key, onOpen, heading = plainHeading } = {}) {
  const shown = columns.filter(Boolean);
  const line = (row) =>
    h(
      "tr",
      { "data-key": key?.(row), class: onOpen && "opens", onclick: onOpen && (() => onOpen(row)) },
      shown.map((column) => h("td", { class: column.class }, column.cell(row))),
    );
  return h("table", h("thead", h("tr", shown.map(heading))), h("tbody", rows.map(line)));
}

const plainHeading = (column) => h("th", { class: column.class, scope: "col" }, column.title);

export class Listing {
  /** query has the filters, and under `open` the row whose details show. The address keeps it. */
  constructor(project, query, path, render) {
    this.query = query;
    this.view = live({
      signal: project.signal,
      seconds: 2,
      load: () => project.api.get(path, { ...query, open: null, limit: PAGE_ROWS }),
      render,
      isCurrent: project.isCurrent,
    });
    this.signal = project.signal;
  }

  change(changes) {
    if (this.signal.aborted) return;
    Object.assign(this.query, { offset: null }, changes);
    rememberQuery(this.query);
    this.view.refresh();
  }

  search(title) {
    let timer;
    const oninput = ({ target }) => {
      clearTimeout(timer);
      timer = setTimeout(() => this.change({ search: target.value.trim() }), TYPING_PAUSE_MS);
    };
    const value = this.query.search;
    return h("input.grow", {
      type: "search",
      placeholder: title,
      "aria-label": title,
      value,
      oninput,
    });
  }

  /** options are [value, words]. */
  filter(name, title, options) {
    const onchange = ({ target }) => this.change({ [name]: target.value });
    const option = ([value, words]) =>
      h("option", { value, selected: value === this.query[name] }, words);
    return h("select", { "aria-label": title, onchange }, options.map(option));
  }

  /** The page's table, with headings that sort, and the way to the other pages. */
  page(columns, rows, page, options) {
    const heading = (column) => (column.sort ? this.sortingHeading(column) : plainHeading(column));
    return [
      h("div.panel.flush", table(columns, rows, { ...options, heading })),
      this.pager(page, rows.length),
    ];
  }

  sortingHeading(column) {
    const isSorted = this.query.sort === column.sort;
    const isDescending = this.query.descending === "true";
    const onclick = () =>
      this.change({ sort: column.sort, descending: String(isSorted && !isDescending) });
    const order = isSorted && (isDescending ? "descending" : "ascending");
    return h(
      "th",
      { class: column.class, scope: "col", "aria-sort": order },
      h("button", { onclick }, column.title),
    );
  }

  pager({ offset, total }, shown) {
    const step = (title, to, isPossible) => {
      const onclick = () => isPossible && this.change({ offset: to || null });
      return h("button", { "aria-disabled": String(!isPossible), onclick }, title);
    };
    const lastPage = Math.floor((total - 1) / PAGE_ROWS) * PAGE_ROWS;
    return h(
      "div.row.apart",
      h(
        "span.muted",
        shown
          ? `${count(offset + 1)}–${count(offset + shown)} of ${count(total)}`
          : "The list has become shorter.",
      ),
      (offset > 0 || total > shown) &&
        h(
          "div.row",
          step("Previous", Math.max(Math.min(offset - PAGE_ROWS, lastPage), 0), offset > 0),
          step("Next", offset + PAGE_ROWS, offset + shown < total),
        ),
    );
  }
}
