import { isPlain } from "../base/json.js"
import { modelOutputOf, type Part, textOfPart } from "./parts.js"

const MAX_DEPTH = 6

/** `field` is the name or index under which the text stands, or empty at the top. */
type MapText = (text: string, field: string) => string

const mapValue = (value: unknown, f: MapText, path: Array<unknown>, field = ""): unknown => {
  if (typeof value === "string") return f(value, field)
  if (!(Array.isArray(value) || isPlain(value)) || path.length > MAX_DEPTH || path.includes(value)) return value
  let copy: Record<string, unknown> | undefined
  path.push(value)
  for (const [key, child] of Object.entries(value)) {
    const mapped = mapValue(child, f, path, key)
    if (!Object.is(mapped, child))
      (copy ??= (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>)[key] = mapped
  }
  path.pop()
  return copy ?? value
}

/**
 * Maps the strings in a text, in a call's arguments or in a result, and keeps the structure around them. Other parts,
 * and those of provider-executed tools, have a typed shape on the wire and are returned as they are.
 */
export const mapStrings = (part: Part, f: MapText): Part => {
  const mapField = (field: "text" | "params" | "result"): Part => {
    const value = (part as unknown as Record<string, unknown>)[field]
    const mapped = mapValue(value, f, [])
    return Object.is(mapped, value) ? part : { ...part, [field]: mapped }
  }
  if (part.type === "text") return mapField("text")
  if (part.type === "tool-call" && !part.providerExecuted) return mapField("params")
  return part.type === "tool-result" && !part.providerExecuted && !modelOutputOf(part) ? mapField("result") : part
}

/** The strings in a part, without JSON's escapes where the part's shape allows. */
export const stringsOf = (part: Part): Array<string> => {
  const strings: Array<string> = []
  mapStrings(part, (text) => (strings.push(text), text))
  return strings.length > 0 ? strings : [textOfPart(part)]
}

const PATH = /^(?:(?:[^\s"'`|;&<>*\\]*\/|[A-Za-z]:\\)[^\s"'`|;&<>]*|[\w.-]+\.[A-Za-z]\w{0,7})$/

/** Where a command runs is not what it is about. */
const WORKING_DIRECTORY = /^(?:cwd|work(?:ing)?[_-]?dir(?:ectory)?)$/i

/** The file or address that a call is about, going by the look of its arguments. */
export const subjectOf = (call: Part): string | undefined =>
  stringsOf(mapStrings(call, (text, field) => (WORKING_DIRECTORY.test(field) ? "" : text))).find(
    (text) => text.length <= 400 && PATH.test(text) && /\p{L}/u.test(text)
  )
