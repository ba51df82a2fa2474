// What model calls cost: in all, day by day, and for each user.

import { disclosure, h } from "../lib/dom.js";
import { count, dollars, number } from "../lib/format.js";
import { linkTo } from "../net/session.js";
import { Pages, switcher, table, userName } from "./parts.js";

const DAY_MS = 24 * 3600 * 1000;
const USUAL_DAYS = 30;
const PERIODS = [
  ["7", "7 days"],
  ["", "30 days"],
  ["90", "90 days"],
  ["365", "A year"],
];
const AMOUNTS = ["Calls", "Tokens", "Cost"];
const UNKNOWN = "Price unknown";
const utcDays = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });
const shortNumbers = new Intl.NumberFormat(undefined, { notation: "compact" });

const dayName = (day) => utcDays.format(new Date(day));
const tokens = (spent) => spent.input_tokens + spent.output_tokens;
const amounts = (spent) => [number(spent.calls), shortNumbers.format(tokens(spent)), price(spent)];

function price({ cost, unpriced_calls: unpriced }) {
  return cost === null ? UNKNOWN : `${unpriced ? "Over " : ""}${dollars(cost)}`;
}

export async function costView(api, place) {
  const { element, since, until } = await costOverview(api, place);
  const { day, ...whole } = place;
  const row = (spent) => [
    h(
      "a.clip",
      { href: linkTo({ ...whole, offset: 0, user: spent.user }), title: spent.user },
      userName(spent.user),
    ),
    ...amounts(spent),
  ];
  const pages = new Pages({
    fetch: async (page) => ({
      items: (await api.get("operator/costs/users", { since: day ?? since, until: day ?? until, ...page }))
        .users,
    }),
    render: (users) => table(["User", ...AMOUNTS], users.map(row)),
    empty: "No calls were made for any user.",
  });
  const list = await pages.show(place.offset);
  const heading = day
    ? h("div.heading", h("h2", `By user, on ${dayName(day)}`), h("a", { href: linkTo(whole) }, "All days"))
    : h("h2", "By user");
  const note = h("p.muted", "The totals above also count erased users, and calls that named no user.");
  const byUser = h("section", heading, list, note);
  return {
    title: "Cost",
    body: h("div.report", element, byUser),
    onShown: () => day && byUser.scrollIntoView({ block: "nearest" }),
  };
}

/** Resolves to `{ element, since, until }`: the chosen period's cost for `place.user`, or else in all. */
export async function costOverview(api, place) {
  const length = Number(PERIODS.find(([value]) => value === place.days)?.[0]) || USUAL_DAYS;
  const dates = Array.from({ length }, (_, at) =>
    new Date(Date.now() - (length - 1 - at) * DAY_MS).toISOString().slice(0, 10),
  );
  const period = { since: dates[0], until: dates.at(-1) };
  const { days, total } = await api.get("operator/costs/days", {
    ...period,
    ...(place.user && { user: place.user }),
  });

  const linkFor = (day) => (place.user ? null : linkTo({ ...place, offset: 0, day }));
  const row = (spent) => [
    place.user ? dayName(spent.day) : h("a", { href: linkFor(spent.day) }, dayName(spent.day)),
    ...amounts(spent),
  ];
  const figure = (label, value) => h("div", h("dt.muted", label), h("dd", value));
  const element = h(
    "section",
    h("div.heading", h("h2", place.user ? "Cost" : "In all"), switcher("Period", place, "days", PERIODS)),
    h(
      "dl.totals",
      figure("Cost", price(total)),
      figure("Model calls", number(total.calls)),
      figure("Tokens", shortNumbers.format(tokens(total))),
    ),
    total.unpriced_calls > 0 &&
      h(
        "p.muted",
        `The cost leaves out ${count(total.unpriced_calls, "call")} to a model whose price is unknown.`,
      ),
    days.length > 0 && [
      chart(dates, days, total, place.day, linkFor),
      disclosure("details.days", "Day by day, in UTC", () =>
        table(["Day", ...AMOUNTS], days.toReversed().map(row)),
      ),
    ],
  );
  return { element, ...period };
}

/** Draws a bar for each date: of dollars or, where no price is known, of tokens. The table says the same. */
function chart(dates, days, total, chosen, linkFor) {
  const size = total.cost ? (spent) => spent.cost ?? 0 : tokens;
  const highest = Math.max(...days.map(size), Number.MIN_VALUE);
  const byDate = new Map(days.map((spent) => [spent.day, spent]));
  const bar = (date) => {
    const spent = byDate.get(date);
    if (!spent) return h("a");
    const title = `${dayName(date)}: ${price(spent)}, ${count(tokens(spent), "token")}`;
    const filled = h("span", { style: { height: `${(100 * size(spent)) / highest}%` } });
    return h(date === chosen ? "a.chosen" : "a", { href: linkFor(date), title, tabindex: -1 }, filled);
  };
  const scale = total.cost ? dollars(highest) : `${shortNumbers.format(highest)} tokens`;
  return h(
    "figure.chart",
    { "aria-hidden": "true" },
    h("div.muted", `Highest day: ${scale}`),
    h("div.bars", dates.map(bar)),
    h("div.heading.muted", h("span", dayName(dates[0])), h("span", dayName(dates.at(-1)))),
  );
}
