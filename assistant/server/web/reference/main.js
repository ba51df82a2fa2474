// The API reference, drawn from the server's OpenAPI document.

import { disclosure, fill, h } from "../lib/dom.js";
import { logo } from "../lib/icons.js";
import { applyTheme } from "../lib/theme.js";
import { renderInline } from "../markdown/render.js";
import { Schemas } from "./schemas.js";

applyTheme();
const specification = await (await fetch("openapi.json")).json();
const schemas = new Schemas(specification);
const operations = Object.entries(specification.paths).flatMap(([route, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({
    route,
    method: method.toUpperCase(),
    ...operation,
  })),
);
const groups = [...Map.groupBy(operations, ({ tags }) => tags?.[0] ?? "other")];
const { title, version, description } = specification.info;

fill(
  document.body,
  h(
    "main.reference",
    h("h1", logo(), `${title} API`, h("span.tag", version)),
    text(`${description} Send \`Authorization: Bearer <key>\` with every route under \`/v1\`.`),
    h("nav", h("a", { href: "./" }, "Open the chat"), h("a", { href: "openapi.json" }, "openapi.json")),
    groups.map(([tag, members]) => h("section", h("h2", tag), members.map(renderOperation))),
  ),
);

function text(markdown = "") {
  return h("p.prose", renderInline(markdown.replaceAll("\n", " ")));
}

function renderOperation(operation) {
  const { method, route, summary, description, parameters = [], requestBody, responses } = operation;
  const head = [
    h("span.tag", { "data-method": method }, method),
    h("code.grow", route),
    h("span.muted", summary),
  ];
  const [status, response] = Object.entries(responses)[0];
  const jsonFields = (message) => schemas.fields(message?.content?.["application/json"]?.schema);
  return disclosure("details.operation", head, () =>
    h(
      "div.prose",
      description && text(description),
      table(
        "Parameter",
        parameters.map(({ schema, ...parameter }) => ({ ...schemas.describe(schema), ...parameter })),
      ),
      table("Body", jsonFields(requestBody)),
      table(`Response ${status}`, jsonFields(response)),
      h("figure", h("figcaption", "Example"), h("pre", h("code", curl(operation)))),
    ),
  );
}

function table(heading, fields) {
  const row = ({ name, type, required, description, ...field }) =>
    h(
      "tr",
      h("td", h("code", name), h("div.muted", [field.in, required && "required"].filter(Boolean).join(", "))),
      h("td", type, text(description)),
    );
  const head = h("thead", h("tr", h("th", { colspan: 2 }, heading)));
  return fields.length > 0 && h("div.table", h("table", head, h("tbody", fields.map(row))));
}

function curl({ method, route, parameters = [], requestBody, security }) {
  const json = requestBody?.content["application/json"];
  return [
    `curl -X ${method} "${new URL(".", location)}${route.slice(1).replace(/\{(\w+)\}/g, (_, name) => name.toUpperCase())}"`,
    security && '-H "Authorization: Bearer $THREADKEEP_API_KEY"',
    parameters.some(({ name }) => name === "X-User-Id") && '-H "X-User-Id: USER"',
    json ? `--json '${JSON.stringify(schemas.example(json.schema))}'` : requestBody && "--data-binary @FILE",
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}
