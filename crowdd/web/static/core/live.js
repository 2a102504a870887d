// Keeps a part of the page up to date.

import { failure, loading, notice } from "../parts/states.js";
import { h, update } from "./dom.js";
import { sentence } from "./format.js";

/** Calls step again and again, while the page is visible, until the signal. */
export async function repeat(signal, seconds, step) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (signal.aborted) return;
    if (!document.hidden) await step();
  }
}

/**
 * An element that shows render(await load()), and loads again every so many seconds unless
 * isCurrent(data). After a failure it keeps what it had, says so, and goes on trying.
 */
export function live({ signal, seconds, load, render, isCurrent = () => false, initial }) {
  const trouble = h("div", { role: "alert" });
  const body = h("div.stack", initial ? render(initial) : loading());
  let data = initial;
  let latest = 0;

  async function refresh() {
    const turn = ++latest;
    const outcome = await load().then(
      (fresh) => ({ fresh }),
      (error) => ({ error }),
    );
    if (turn !== latest || signal.aborted) return;
    const { fresh, error } = outcome;
    data = error?.status === 404 ? undefined : (fresh ?? data);
    update(
      trouble,
      error &&
        data &&
        notice("warn", `${sentence(error.message)} What you see may be out of date. Trying again…`),
    );
    if (fresh || !data) update(body, fresh ? render(fresh) : failure(error, refresh));
  }

  const needsLoading = () => !data || trouble.hasChildNodes() || !isCurrent(data);
  Promise.resolve(initial ?? refresh()).then(() =>
    repeat(signal, seconds, () => needsLoading() && refresh()),
  );
  return { element: h("div.stack", trouble, body), refresh };
}
