/** Checks on recorded JSON, shared by every format. */
import * as Schema from "effect/Schema"
import { isJson as isObject, type Json } from "../../internal/base/json.js"

export { isObject, type Json }

export type Block = Json & { readonly type: string }

/** A fault inside one message. The loop over the messages adds the place. */
export class Malformed extends Error {}

export const isList = (value: unknown): value is ReadonlyArray<unknown> => Array.isArray(value)

export const isBlock = (value: unknown): value is Block => isObject(value) && typeof value.type === "string"

export const isAbsent = (value: unknown): value is null | undefined => value === null || value === undefined

// SDKs that dump their objects write null for every field that is not set.
export const MaybeString = Schema.optional(Schema.NullOr(Schema.String))
export const MaybeNumber = Schema.optional(Schema.NullOr(Schema.Number))
export const MaybeBoolean = Schema.optional(Schema.NullOr(Schema.Boolean))
export const Anything = Schema.optional(Schema.Unknown)

/** The fields that pass a test, if there are any. */
export const fieldsWhere = (
  value: Json | undefined,
  test: (field: unknown, key: string) => boolean
): Json | undefined => {
  const found = Object.entries(value ?? {}).filter(([key, field]) => test(field, key))
  return found.length === 0 ? undefined : Object.fromEntries(found)
}

/** A function that checks an object against `fields`, and gives it back with its other fields under `unread`. */
export const shape = <Fields extends Schema.Struct.Fields>(
  what: string,
  fields: Fields
): ((value: unknown) => Schema.Struct<Fields>["Type"] & { readonly unread: Json | undefined }) => {
  const is = Schema.is(
    Schema.Struct(Object.fromEntries(Object.entries(fields).filter(([, field]) => field !== Anything)))
  )
  const known = new Set(["type", ...Object.keys(fields)])
  const isUnread = (field: unknown, key: string): boolean =>
    !known.has(key) && !isAbsent(field) && !(isList(field) && field.length === 0)
  return (value) => {
    if (!isObject(value)) throw new Malformed(`${what} is not an object`)
    const checked: unknown = value
    if (is(checked)) return { ...(value as Schema.Struct<Fields>["Type"]), unread: fieldsWhere(value, isUnread) }
    const [key = ""] =
      Object.entries(fields).find(([key, field]) => !Schema.is(Schema.Struct({ [key]: field }))(value)) ?? []
    throw new Malformed(isAbsent(value[key]) ? `${what} has no "${key}"` : `"${key}" of ${what} has the wrong type`)
  }
}

/** Content as a list of blocks, in which a string is one text block. */
export const blocksOf = (content: unknown): ReadonlyArray<Block> => {
  if (isAbsent(content)) return []
  return (isList(content) ? content : [content]).map((block) => {
    if (typeof block === "string") return { type: "text", text: block }
    if (isBlock(block)) return block
    throw new Malformed(`its content is neither text nor blocks with a "type"`)
  })
}

export const hasBlock = (message: Json, test: (block: Block) => boolean): boolean =>
  isList(message.content) && message.content.some((block) => isBlock(block) && test(block))

export const badRole = (role: unknown): Malformed => {
  if (isAbsent(role)) return new Malformed(`it has no "role"`)
  // Only a plain word is quoted, since the message ends up on a terminal.
  const quoted = typeof role === "string" && /^[\w -]{1,40}$/.test(role) ? ` "${role}"` : ""
  return new Malformed(`its role${quoted} is not known`)
}
