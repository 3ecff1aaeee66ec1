/** The parts that more than one format makes. */
import * as Prompt from "@effect/ai/Prompt"
import * as Schema from "effect/Schema"
import { tryParse } from "../../internal/base/json.js"
import {
  Anything,
  type Block,
  fieldsWhere,
  isAbsent,
  isBlock,
  isList,
  isObject,
  type Json,
  Malformed,
  shape
} from "./shapes.js"

export type Parts = ReadonlyArray<Prompt.Part>

/** What goes into `options`, by key, before empty values are removed. */
export type Options = Readonly<Record<string, Json | undefined>>

const isPresent = (value: unknown): boolean => !isAbsent(value)

/** Effect 4 takes only JSON as options, so absent values have to go. */
export const toOptions = (options: Options): Prompt.ProviderOptions => {
  const kept: Record<string, Json> = {}
  for (const key in options) {
    const present = fieldsWhere(options[key], isPresent)
    if (present !== undefined) kept[key] = present
  }
  return kept as Prompt.ProviderOptions
}

export const textParts = (text: string | null | undefined, options: Options = {}): Parts =>
  text ? [Prompt.makePart("text", { text, options: toOptions(options) })] : []

export const reasoningPart = (text: string, options: Options = {}): Prompt.Part =>
  Prompt.makePart("reasoning", { text, options: toOptions(options) })

export const callPart = (
  call: { readonly id: string; readonly name: string; readonly params: unknown; readonly providerExecuted?: boolean },
  options: Options
): Prompt.Part => Prompt.makePart("tool-call", { providerExecuted: false, ...call, options: toOptions(options) })

/** Models do write broken arguments, and those cost tokens too. */
export const parseArguments = (value: unknown): unknown => {
  if (typeof value !== "string") return value ?? {}
  const parsed = tryParse(value)
  return parsed === undefined ? value : parsed
}

interface FileSource {
  readonly mediaType: string
  readonly fileName?: string | null | undefined
  readonly data: string | URL
}

export const filePart = ({ data, fileName, mediaType }: FileSource, options: Options = {}): Prompt.Part =>
  Prompt.makePart("file", { mediaType, data, ...(fileName ? { fileName } : {}), options: toOptions(options) })

/** Reads a link or a data URL. Anything else is base64 or a provider's file id, which `Prompt` holds as a string. */
export const locate = (location: string | null | undefined, mediaType: string): FileSource => {
  if (!location) throw new Malformed("an image or file has no data, URL or id")
  const inline = /^data:([^;,]*)[^,]{0,200};base64,/.exec(location.slice(0, 400))
  if (inline !== null) return { mediaType: inline[1] || mediaType, data: location.slice(inline[0].length) }
  return { mediaType, data: URL.canParse(location) ? new URL(location) : location }
}

const isBytes = Schema.is(Schema.Array(Schema.Number))

/** Bytes that went through `JSON.stringify`, which numbers those of a `Uint8Array` and lists those of a `Buffer`. */
export const bytesOf = (data: unknown): Uint8Array | undefined => {
  if (data instanceof Uint8Array) return data
  if (!isObject(data) || data instanceof URL) return undefined
  const numbers = data.type === "Buffer" ? data.data : Object.values(data)
  return isBytes(numbers) ? Uint8Array.from(numbers) : undefined
}

const partTypes: ReadonlySet<string> = new Set(["text", "reasoning", "file", "tool-call", "tool-result"])

export const unknownPart = (block: Block): Prompt.Part => {
  // Under one of Prompt's own names, it would be taken for a part that it is not.
  if (partTypes.has(block.type)) throw new Malformed(`a "${block.type}" block does not belong to its format`)
  const options = toOptions({ unread: { options: block.options } })
  return Prompt.makePart(block.type as "text", { ...block, options } as unknown as Prompt.TextPart)
}

const Text = shape("a text block", { text: Schema.String, cache_control: Anything })
const Refusal = shape("a refusal", { refusal: Schema.String })

/** Reads the kinds of text, which gateways mix between formats, and keeps any other block as it is. */
export const commonBlock = (block: Block, itemId?: string | null): Parts => {
  switch (block.type) {
    case "text":
    case "input_text":
    case "output_text": {
      const { cache_control: cacheControl, text, unread } = Text(block)
      return textParts(text, { anthropic: { cacheControl }, openai: { itemId }, unread })
    }
    case "refusal": {
      const { refusal, unread } = Refusal(block)
      return textParts(refusal, { openai: { itemId }, unread })
    }
    default:
      return [unknownPart(block)]
  }
}

export interface ToolOutput {
  readonly result: unknown
  /** Effect 4's place for files in a result. Without it, an image's base64 would be counted as text. */
  readonly modelOutput?: Parts
}

/** Text becomes one string. Anything else, such as data that a log left unserialised, stays as recorded. */
export const toolOutput = (content: unknown, readBlock: (block: Block) => Parts): ToolOutput => {
  if (!isList(content) || content.length === 0 || !content.every(isBlock)) return { result: content ?? "" }
  const parts = content.flatMap((block) => readBlock(block))
  if (parts.every((part) => part.type === "text")) return { result: parts.map((part) => part.text).join("\n") }
  return parts.some((part) => part.type === "file") ? { result: content, modelOutput: parts } : { result: content }
}
