// How one turn's budget was spent, beside what sending the whole history would have taken.

import { h } from "../lib/dom.js";
import { count, dollars, number, withSpaces } from "../lib/format.js";

// In the order of the prompt.
const PARTS = {
  instructions: "Instructions",
  tools: "Tools",
  files: "Attached files",
  earlier_conversations: "Other conversations",
  summaries: "Summaries",
  owed: "Owed",
  key_info: "Key info",
  recent: "Recent turns",
  recall: "Recalled",
  documents: "Documents",
  message: "Message",
  tool_results: "Tool results",
};

const percent = (part, whole) => `${(100 * part) / whole}%`;

export function renderUsage({ context, usage }) {
  const direct =
    !context && usage.calls > 0 && h("p.muted", "Answered from the documents, with no chat history.");
  return [direct, context && budget(context), context && comparison(context), totals(usage)];
}

function budget({ budget: total, tokens, parts }) {
  const spent = Object.keys({ ...PARTS, ...parts }).filter((name) => parts[name]);
  const label = (name) => PARTS[name] ?? withSpaces(name);
  const segment = (name) =>
    h("span", { "data-part": name, title: label(name), style: { width: percent(parts[name], total) } });
  const entry = (name) => h("div", h("dt", { "data-part": name }, label(name)), h("dd", number(parts[name])));
  return [
    h("p.figure", h("strong", number(tokens)), ` of ${count(total, "token")}`),
    h("div.budget", { "aria-hidden": "true" }, spent.map(segment)),
    h("dl.legend", spent.map(entry)),
  ];
}

/** Compares the prompt with sending the whole history. Both costs are for input alone, at the list price. */
function comparison({ tokens, whole_history_tokens: whole, whole_history_input_cost: wholeCost }) {
  const row = (label, amount) =>
    h(
      "div",
      h("dt", label),
      h("dd", number(amount), wholeCost > 0 && ` · ${dollars((wholeCost * amount) / whole)}`),
      h("dd.gauge", { style: { width: percent(amount, Math.max(tokens, whole)) } }),
    );
  const saving = Math.floor(100 * (1 - tokens / whole));
  return h(
    "div.comparison",
    h("dl", row("Sent", tokens), row("Whole history", whole)),
    saving > 0
      ? h("p.saving", `${saving}% fewer tokens than the whole history`)
      : h("p.muted", "The history is still short enough to send."),
  );
}

function totals({ calls, input_tokens: input, output_tokens: output, cached_tokens: cached, cost }) {
  const figures = [
    count(calls, "call"),
    `${number(input)} in${cached ? ` (${number(cached)} cached)` : ""}`,
    `${number(output)} out`,
    cost > 0 && dollars(cost),
  ];
  return h("p.muted", calls ? figures.filter(Boolean).join(" · ") : "No model call was completed.");
}
