import * as Schema from "effect/Schema"
import { textOf } from "./text.js"

/** What an option accepts, and how to say so. */
export interface Rule {
  readonly expected: string
  readonly accepts: (value: unknown) => boolean
  readonly required?: boolean
}

export const rule = (expected: string, accepts: (value: unknown) => boolean): Rule => ({ expected, accepts })
export const required = (self: Rule): Rule => ({ ...self, required: true })

const isString = Schema.is(Schema.String)
const isInteger = Schema.is(Schema.Int)

export const boolean = rule("a boolean", Schema.is(Schema.Boolean))
export const string = rule("a string", isString)
export const text = rule("text that is not blank", (value) => isString(value) && value.trim() !== "")
export const names = rule("an array of strings", Schema.is(Schema.Array(Schema.String)))
export const callable = rule("a function", (value) => typeof value === "function")
export const object = rule("an object", (value) => typeof value === "object" && value !== null)
export const fraction = rule("a number in (0, 1]", (value) => typeof value === "number" && value > 0 && value <= 1)
export const integer = (least: number): Rule => rule(`an integer ≥ ${least}`, (n) => isInteger(n) && n >= least)
export const listOf = (item: Rule): Rule =>
  rule(
    `a list that is not empty, each item ${item.expected}`,
    (value) => Array.isArray(value) && value.length > 0 && value.every(item.accepts)
  )

/** Throws unless `value` follows the rule. `owner` is the public function that was called. */
export const check = (owner: string, field: string, value: unknown, { accepts, expected }: Rule): void => {
  if (accepts(value)) return
  const shown = typeof value === "string" ? JSON.stringify(value) : typeof value === "object" ? textOf(value) : value
  throw new RangeError(`${owner}: ${field} must be ${expected}, got ${String(shown).slice(0, 200)}`)
}

/** Checks an options object. An unknown field throws too, since a misspelt option would otherwise do nothing. */
export const checkOptions = <O extends object>(
  owner: string,
  options: O | undefined,
  rules: { readonly [K in keyof O]-?: Rule }
): void => {
  if (options !== undefined) check(owner, "options", options, object)
  const given = (options ?? {}) as Record<string, unknown>
  for (const field of Object.keys(given)) {
    if (Object.hasOwn(rules, field)) continue
    throw new RangeError(`${owner}: unknown option ${field}; the options are ${Object.keys(rules).join(", ")}`)
  }
  for (const [field, fieldRule] of Object.entries<Rule>(rules)) {
    if (given[field] !== undefined || fieldRule.required) check(owner, field, given[field], fieldRule)
  }
}
