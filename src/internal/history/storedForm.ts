import * as Prompt from "@effect/ai/Prompt"
import * as Schema from "effect/Schema"
import { fromBase64 } from "../base/base64.js"
import { textOf } from "../base/text.js"
import { markOf, partMarkOf, withMark, withPartMark } from "./marks.js"
import { mapParts, type Message, modelOutputOf, type Part, partsOf, textOfPart, withParts } from "./parts.js"

/** The packed form has not changed since this format. */
const PACKED_AT = 1

/** JSON has neither bytes nor URLs, and the clients treat a string differently from both. */
const packFile = (part: Part): Part => {
  if (part.type !== "file" || typeof part.data === "string") return part
  return part.data instanceof URL
    ? withPartMark({ ...part, data: part.data.href }, { v: PACKED_AT, data: "url" })
    : withPartMark({ ...part, data: part.data.toBase64() }, { v: PACKED_AT, data: "bytes" })
}

const unpackFile = (part: Part): Part => {
  if (part.type !== "file" || typeof part.data !== "string") return part
  const was = partMarkOf(part).data
  const data =
    was === "bytes" ? fromBase64(part.data) : was === "url" && URL.canParse(part.data) ? new URL(part.data) : undefined
  return data === undefined ? part : withPartMark({ ...part, data }, { data: undefined })
}

const isTexts = Schema.is(Schema.Array(Schema.Struct({ length: Schema.Int, options: Schema.Unknown })))
const SEPARATOR = "\n\n"

/** The stock schema writes only the first of a message's text parts, without its options. */
const packTexts = (message: Message): Message => {
  const parts = partsOf(message)
  if (parts.length === 0 || !parts.every((part) => part.type === "text")) return message
  if (parts.length === 1 && Object.keys(parts[0]!.options).length === 0) return message
  const joined = Prompt.makePart("text", { text: parts.map((part) => part.text).join(SEPARATOR) })
  const texts = parts.map(({ options, text }) => ({ length: text.length, options }))
  return withMark(withParts(message, [joined]), { v: PACKED_AT, texts })
}

const unpackTexts = (message: Message): Message => {
  const { texts } = markOf(message)
  if (texts === undefined) return message
  const plain = withMark(message, { texts: undefined })
  const [joined, ...others] = partsOf(message)
  if (!isTexts(texts) || texts.some(({ length }) => length < 0)) return plain
  if (joined?.type !== "text" || others.length > 0) return plain
  let end = -SEPARATOR.length
  const parts = texts.map(({ length, options }) => {
    const start = end + SEPARATOR.length
    end = start + length
    return Prompt.makePart("text", {
      text: joined.text.slice(start, end),
      options: options as Prompt.TextPart["options"]
    })
  })
  return end === joined.text.length ? withParts(plain, parts) : plain
}

const originals = new WeakMap<Message, Message>()

/** A form of the message that the stock `Prompt` schema stores without loss. */
export const pack = (message: Message): Message => {
  const packed = packTexts(mapParts(message, packFile))
  if (packed !== message) originals.set(packed, message)
  return packed
}

/** The inverse of `pack`, and of the file marks that `encodeMessage` writes. */
export const unpack = (message: Message): Message =>
  originals.get(message) ?? mapParts(unpackTexts(message), unpackFile)

const withoutTypeIds = (self: object): Record<string, unknown> =>
  Object.fromEntries(Object.entries(self).filter(([key]) => !key.startsWith("~effect/")))

const encodePart = (part: Part): unknown => {
  const modelOutput = modelOutputOf(part)?.map(encodePart)
  return { ...withoutTypeIds(packFile(part)), ...(modelOutput && { modelOutput }) }
}

export const decodePart = (encoded: unknown): Part => {
  const { type, ...fields } = encoded as Part
  const modelOutput = modelOutputOf(fields)?.map(decodePart)
  const defaults = type === "tool-call" || type === "tool-result" ? { providerExecuted: false } : undefined
  return unpackFile(Prompt.makePart(type, { ...defaults, ...fields, ...(modelOutput && { modelOutput }) } as never))
}

/** The message as JSON that the stock `Prompt` schema reads back whole. */
export const encodeMessage = (message: Message): unknown => ({
  role: message.role,
  content: message.role === "system" ? message.content : partsOf(message).map(encodePart),
  options: message.options
})

/** Reads a message without validating it, so that unknown parts pass through. */
export const decodeMessage = ({ content, options, role }: Prompt.MessageEncoded): Message => {
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : content
  const decoded = role === "system" ? content : parts.map(decodePart)
  return unpackTexts(Prompt.makeMessage(role, { content: decoded, options } as never))
}

/** A part as JSON. A value that JSON cannot hold is kept as the text that it is measured by. */
export const jsonOfPart = (part: Part): string => {
  try {
    return JSON.stringify(encodePart(part))
  } catch {
    const field = part.type === "tool-call" ? "params" : part.type === "tool-result" ? "result" : "text"
    const { id, isFailure, name, providerExecuted, type } = part as Extract<Part, { type: "tool-result" }>
    return textOf({ type, id, name, isFailure, providerExecuted, [field]: textOfPart(part) })
  }
}
