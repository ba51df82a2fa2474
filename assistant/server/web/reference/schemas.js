// JSON schemas as rows of a table, and as examples.

const MAX_DEPTH = 4;
const BOUNDS = {
  minimum: "at least",
  exclusiveMinimum: "above",
  maximum: "at most",
  maxLength: "length up to",
  maxItems: "items up to",
};

export class Schemas {
  #named;

  constructor(specification) {
    this.#named = specification.components?.schemas ?? {};
  }

  /** Returns `{ type, description }`. The type is in words, and includes the bounds and the default. */
  describe(schema) {
    const resolved = this.#resolve(schema);
    const bounds = Object.keys(BOUNDS).filter((name) => name in resolved);
    const notes = bounds.map((name) => `${BOUNDS[name]} ${resolved[name]}`);
    if (resolved.default != null) notes.push(`default ${JSON.stringify(resolved.default)}`);
    return { type: [this.#type(resolved), ...notes].join(", "), description: resolved.description };
  }

  /** Returns every field of an object, with those of nested objects under dotted names. */
  fields(schema, prefix = "", depth = 0) {
    const { properties = {}, required = [], items, anyOf } = this.#resolve(schema);
    if (depth > MAX_DEPTH) return [];
    if (anyOf) return merged(anyOf.map((option) => this.fields(option, prefix, depth)));
    if (items) return this.fields(items, `${prefix}[]`, depth + 1);
    return Object.entries(properties).flatMap(([key, field]) => {
      const name = prefix ? `${prefix}.${key}` : key;
      const row = { name, required: required.includes(key), ...this.describe(field) };
      return [row, ...this.fields(field, name, depth + 1)];
    });
  }

  /** Returns the schema's own example, or else a value that has only the required fields. */
  example(schema) {
    const { type, properties, required = [], items, minimum = 1, ...rest } = this.#resolve(schema);
    const given = rest.examples ?? choicesOf(rest);
    if (given) return given[0];
    if (type === "array") return [this.example(items)];
    if (type === "object")
      return Object.fromEntries(required.map((key) => [key, this.example(properties[key])]));
    return { integer: minimum, number: minimum, boolean: true }[type] ?? "...";
  }

  #type({ type = "any", format, items, anyOf, ...rest }) {
    const choices = choicesOf(rest);
    if (choices) return either(choices.map((choice) => JSON.stringify(choice)));
    if (anyOf) return either(anyOf.map((option) => this.#type(this.#resolve(option))));
    return items ? `list of ${this.#type(this.#resolve(items))}` : (format ?? type);
  }

  /** Resolves a `$ref`, and reduces "X or null" to X. */
  #resolve({ $ref, anyOf, ...own } = {}) {
    if ($ref) return { ...this.#named[$ref.split("/").at(-1)], ...own };
    const options = anyOf?.filter(({ type }) => type !== "null");
    return options?.length === 1 ? { ...this.#resolve(options[0]), ...own } : { anyOf: options, ...own };
  }
}

const choicesOf = (schema) => schema.enum ?? ("const" in schema ? [schema.const] : null);
const either = (types) => [...new Set(types)].join(" or ");

/** Returns the fields of several alternatives as one list. A field is required only if all of them need it. */
function merged(alternatives) {
  return [...Map.groupBy(alternatives.flat(), ({ name }) => name).values()].map((same) => ({
    ...same[0],
    type: either(same.map(({ type }) => type)),
    required: same.length === alternatives.length && same.every(({ required }) => required),
  }));
}
