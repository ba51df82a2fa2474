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
      table(
        `Response ${status}`,
        jsonFields(response).map((field) => ({ ...field, required: false })),
      ) || text(`The response is ${status}, with ${bodyInWords(response)}.`),
      h("figure", h("figcaption", "Example"), h("pre", h("code", curl(operation)))),
    ),
  );
}

function bodyInWords({ content = {} }) {
  const types = Object.keys(content).map((type) => `\`${type}\``);
  return types.length ? `a body of the type ${types.join(" or ")}` : "no body";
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

/** Returns a route's address, with the parameters that are required or have an example. */
function address(route, parameters) {
  const shown = parameters.filter(({ required, schema }) => required || schema.examples);
  const value = ({ name, schema }) =>
    schema.examples || schema.type !== "string" ? schemas.example(schema) : name.toUpperCase();
  const filled = route.replace(/\{(\w+)\}/g, (_, name) => value(shown.find((each) => each.name === name)));
  const url = new URL(`.${filled}`, location);
  for (const each of shown) if (each.in === "query") url.searchParams.set(each.name, value(each));
  return url.href;
}

/** Returns a command for the route. `x-credential` names the variable to sign in with, if not the service key. */
function curl({ method, route, parameters = [], requestBody, security, "x-credential": variable }) {
  const json = requestBody?.content["application/json"];
  const has = (header) => parameters.some(({ name }) => name === header);
  return [
    `curl -X ${method} "${address(route, parameters)}"`,
    security && !has("Origin") && `-H "Authorization: Bearer $${variable ?? "THREADKEEP_API_KEY"}"`,
    has("Origin") && `-H "Origin: ${location.origin}"`,
    has("X-User-Id") && '-H "X-User-Id: USER"',
    json ? `--json '${JSON.stringify(schemas.example(json.schema))}'` : requestBody && "--data-binary @FILE",
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}
