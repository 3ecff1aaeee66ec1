/** Carries what the AI SDK says and `Prompt` has no field for, in the `options` of a message or a part. */
import { isEmpty, isJson, type Json } from "../internal/base/json.js"
import type { Message, Part } from "../internal/history/parts.js"

const KEY = "effect-compaction/ai-sdk"

export interface Extras {
  /** Fields that are given back as they are. */
  readonly fields?: Json
  /** How the SDK spelt the content, the data or the output, where that does not follow from the value. */
  readonly form?: string
  /** On a file: the part's own type, such as `image`. */
  readonly type?: string
  /** On a file: the fields beside its tagged data. On a result: those of its output. */
  readonly inner?: Json
}

/** The fields of `source` that have a value and are not among `known`, if there are any. */
export const otherFields = (source: Json, known: ReadonlyArray<string>): Json | undefined => {
  let others: Json | undefined
  for (const key in source) {
    if (source[key] !== undefined && !known.includes(key)) others = { ...others, [key]: source[key] }
  }
  return others
}

const NO_OPTIONS: Json = Object.freeze({})

/** The `options` for a message or part of the SDK. `known` are the fields that the caller has found a place for. */
export const optionsOf = (source: Json, known: ReadonlyArray<string>, extras?: Extras): Json => {
  const given = isJson(source.providerOptions) && !isEmpty(source.providerOptions) ? source.providerOptions : undefined
  const fields = otherFields(source, given ? [...known, "providerOptions"] : known)
  const carried = otherFields({ ...extras, fields }, [])
  return carried ? { ...given, [KEY]: carried } : (given ?? NO_OPTIONS)
}

export const extrasOf = ({ options }: Message | Part): Extras => (options?.[KEY] as Extras | undefined) ?? NO_OPTIONS

/** The SDK's message or part with these fields, and with all that `optionsOf` kept. */
export const restored = (self: Message | Part, fields: Json): Json => {
  const providerOptions = otherFields(self.options ?? NO_OPTIONS, [KEY])
  return { ...extrasOf(self).fields, ...fields, ...(providerOptions && { providerOptions }) }
}
