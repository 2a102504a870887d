// The events that crowdd refused, and sending them again.

import { h, own } from "../core/dom.js";
import { plural, sentence } from "../core/format.js";
import { action, toast } from "../parts/actions.js";
import { Listing } from "../parts/listing.js";
import { empty } from "../parts/states.js";

export function rejectsTab(project, query) {
  async function resend(ids) {
    const { sent } = await project.api.post("rejects/resend", { ids });
    toast(`Sent ${plural(sent, "event")} again. Any that is still wrong comes back here.`);
    await listing.view.refresh();
  }
  const columns = [
    {
      title: "Why it was refused",
      cell: (row) => [h("p", own(sentence(row.reason))), h("code.event", row.event)],
    },
    project.maySend && {
      title: h("span.unseen", "Action"),
      class: "number",
      cell: (row) =>
        row.whole
          ? action("button", "Resend", () => resend([row.id]))
          : h("small", "Too large to keep"),
    },
  ];
  const listing = new Listing(project, query, "rejects", (page) => {
    if (!page.total)
      return empty(
        "Nothing is rejected",
        "An event that crowdd cannot use, such as an answer with an unknown label, is kept here.",
      );
    return [
      h(
        "div.row.apart",
        h(
          "p.muted",
          "crowdd could not use these events. Mend the cause, such as a label missing from the settings, and resend them.",
        ),
        project.maySend && action("button.primary", "Resend all", () => resend(null)),
      ),
      listing.page(columns, page.rejects, page, { key: (row) => row.id }),
    ];
  });
  return listing.view.element;
}
