/** The AI SDK has many spellings of a file. Each becomes a file part, so that its bytes are not counted as text. */
import * as Prompt from "@effect/ai/Prompt"
import { type Json, objectOf } from "../internal/base/json.js"
import { extrasOf, optionsOf, otherFields, restored } from "./extraFields.js"

/** The field that holds the file, by the type of the part. */
const DATA_FIELDS: ReadonlyMap<unknown, string> = new Map([
  ["file", "data"],
  ["image", "image"],
  ["reasoning-file", "data"],
  ["file-data", "data"],
  ["image-data", "data"],
  ["file-url", "url"],
  ["image-url", "url"]
])

export const isFile = (part: Json): boolean => DATA_FIELDS.has(part.type)

type Data = Prompt.FilePart["data"]

/** Stands for a file that was uploaded to a provider. Its ids are in the address, so that two such files differ. */
const UPLOADED = "uploaded:"
const addressOf = (ids: unknown): URL => new URL(UPLOADED + encodeURIComponent(JSON.stringify(ids)))
const idsAt = (address: Data): unknown => JSON.parse(decodeURIComponent(String(address).slice(UPLOADED.length)))

/** Tagged data is `{ type: tag, [tag]: value }`. */
const TAGS = ["data", "url", "text", "reference"]

const dataOf = (value: unknown, tag: string | undefined): Data => {
  if (tag === "text") return new TextEncoder().encode(value as string)
  if (value instanceof ArrayBuffer) return new Uint8Array(value)
  return typeof value === "string" || value instanceof Uint8Array || value instanceof URL ? value : addressOf(value)
}

const valueOf = (data: Data, tag: string | undefined): unknown => {
  if (tag === "text" && data instanceof Uint8Array) return new TextDecoder("utf-8", { ignoreBOM: true }).decode(data)
  return data instanceof URL && data.protocol === UPLOADED ? idsAt(data) : data
}

/** For a part that names no media type. */
const anyMediaOf = (type: unknown): string => (String(type).startsWith("image") ? "image/*" : "*/*")

export const toFile = (part: Json): Prompt.FilePart => {
  const { filename, mediaType, type } = part
  const field = DATA_FIELDS.get(type)!
  const given = objectOf(part[field])
  const tag = TAGS.find((each) => each === given.type)
  const inner = tag && otherFields(given, ["type", tag])
  const known = ["type", field, "filename", ...(mediaType === anyMediaOf(type) ? [] : ["mediaType"])]
  return Prompt.makePart("file", {
    data: dataOf(tag ? given[tag] : part[field], tag),
    mediaType: mediaType ?? anyMediaOf(type),
    ...(filename !== undefined && { fileName: filename }),
    options: optionsOf(part, known, { type: type as string, form: tag ?? "bare", ...(inner && { inner }) })
  } as never)
}

/** In a `Prompt`, a string may be an address as well as base 64. */
const tagged = (data: Data): Json =>
  data instanceof URL || (typeof data === "string" && /^(?:https?|data):/.test(data))
    ? { type: "url", url: new URL(data) }
    : { type: "data", data }

export const fromFile = (part: Prompt.FilePart): Json => {
  const { data, fileName, mediaType } = part
  const { form, inner, type = "file" } = extrasOf(part)
  const value = valueOf(data, form)
  const spelt = form === undefined ? tagged(data) : form === "bare" ? value : { ...inner, type: form, [form]: value }
  return restored(part, {
    type,
    [DATA_FIELDS.get(type) ?? "data"]: spelt,
    ...((form === undefined || mediaType !== anyMediaOf(type)) && { mediaType }),
    ...(fileName !== undefined && { filename: fileName })
  })
}
