// The kinds of answer. To add one, write its module and list it here. A kind has:
//   name, title, about   Its name in the settings, and words for people.
//   list                 The setting that lists its options, "labels" or "features", if any.
//   show(result)         A result or an answer, which has a label and perhaps a value, in brief.
//   input({ request, labels, submit })
//                        The expert's input, as { element, actionFor(keyEvent), subject }.
//                        submit takes { label } or { value }. subject replaces the task's content.
// It may also have:
//   choices(settings)    The labels to filter tasks by.
//   lacks                The common settings that do not apply to it.
//   facts(result)        More [name, value] pairs about a result.
//   heading(request)     What to call a request, in place of its task.
//   isOffByShare         Whether its distances and its tolerance are shares, from 0 to 1.
//   words(label)         A label for people.
//   draw(value, task, labels)
//                        The task's { text } or { image } with the value drawn over it.

import { boxes } from "./boxes.js";
import { concept } from "./concept.js";
import { labeling } from "./labeling.js";
import { multi } from "./multi.js";
import { number } from "./number.js";
import { other } from "./other.js";
import { pairwise } from "./pairwise.js";
import { rating } from "./rating.js";
import { spans } from "./spans.js";
import { text } from "./text.js";

export const KINDS = [labeling, multi, rating, number, pairwise, text, spans, boxes, concept];

export const kindOf = (name) => KINDS.find((kind) => kind.name === name) ?? other(name);
