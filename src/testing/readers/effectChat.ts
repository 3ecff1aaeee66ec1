import type * as Prompt from "@effect/ai/Prompt"
import * as Schema from "effect/Schema"
import { fromBase64 } from "../../internal/base/base64.js"
import { anchorOf, markOf } from "../../internal/history/marks.js"
import { decodeMessage } from "../../internal/history/storedForm.js"
import type { Conversation, Format } from "./Conversation.js"
import { requireContent } from "./message.js"
import { bytesOf } from "./parts.js"
import { millisOf } from "./timestamp.js"
import {
  Anything,
  badRole,
  type Block,
  hasBlock,
  isAbsent,
  isBlock,
  isList,
  isObject,
  type Json,
  Malformed,
  MaybeBoolean,
  MaybeNumber,
  MaybeString,
  shape
} from "./shapes.js"

const options = Schema.optional(Schema.Struct({}))
const Message = shape("the message", { role: Schema.String, options })
const SystemMessage = shape("a system message", { content: Schema.String })
const Text = shape("a text or reasoning part", { text: Schema.String, options })
const toolFields = { id: Schema.String, name: Schema.String, providerExecuted: MaybeBoolean, options }
const FilePart = shape("a file part", { mediaType: Schema.String, data: Anything, options })
const Call = shape("a tool call", toolFields)
const Result = shape("a tool result", { ...toolFields, isFailure: MaybeBoolean })

const Tokens = Schema.Struct({ total: MaybeNumber })

/** What Effect 4 notes on each assistant message. */
const hasResponse = Schema.is(
  Schema.Struct({
    "effect/ai": Schema.Struct({
      modelId: MaybeString,
      timestamp: Anything,
      usage: Schema.optional(Schema.Struct({ inputTokens: Tokens, outputTokens: Tokens }))
    })
  })
)

/** Effect 4 exports bytes and URLs as tagged objects. Effect 3 leaves bytes to `JSON.stringify`. */
const fileData = (data: unknown): string | Uint8Array | URL => {
  if (typeof data === "string" || data instanceof Uint8Array || data instanceof URL) return data
  if (isObject(data)) {
    if (data._tag === "URL" && typeof data.href === "string" && URL.canParse(data.href)) return new URL(data.href)
    const decoded = data._tag === "Uint8Array" && typeof data.base64 === "string" ? fromBase64(data.base64) : undefined
    const bytes = decoded ?? bytesOf(data)
    if (bytes !== undefined) return bytes
  }
  throw new Malformed("the data of a file part is not text, bytes or a URL")
}

/** `decodeMessage` trusts its input, so what it and the strategies rely on is checked here. */
const checkedParts = (parts: unknown, inResult: boolean): ReadonlyArray<Block> => {
  if (!isList(parts) || !parts.every(isBlock)) throw new Malformed(`its content is not a list of parts with a "type"`)
  return parts.map((part) => {
    if (part.type === "text" || part.type === "reasoning") Text(part)
    else if (part.type === "tool-call") Call(part)
    else if (part.type === "tool-result") Result(part)
    else if (part.type === "file") return { ...part, data: fileData(FilePart(part).data) }
    if (isAbsent(part.modelOutput)) return part
    if (inResult) throw new Malformed("a tool result holds another")
    return { ...part, modelOutput: checkedParts(part.modelOutput, true) }
  })
}

const checkedContent = (item: Json): unknown => {
  const { role } = Message(item)
  if (role === "system") return SystemMessage(item).content
  if (role !== "user" && role !== "assistant" && role !== "tool") throw badRole(role)
  requireContent(item.content)
  return role !== "tool" && typeof item.content === "string" ? item.content : checkedParts(item.content, false)
}

const read = (item: Json, conversation: Conversation): void => {
  const message = decodeMessage({ ...item, content: checkedContent(item) } as Prompt.MessageEncoded)
  // Effect 3 stores no usage of its own, but a history that went through this library has it in the marks.
  const options: unknown = message.options
  const response = hasResponse(options) ? options["effect/ai"] : undefined
  conversation.time ??= millisOf(markOf(message).at ?? response?.timestamp)
  const index = conversation.message(message)
  if (message.role !== "assistant") return
  const anchor = anchorOf(message)
  const model = response?.modelId ?? markOf(message).model
  const inputTokens = response?.usage?.inputTokens.total ?? anchor?.input
  const outputTokens = response?.usage?.outputTokens.total ?? anchor?.output ?? 0
  if (typeof model === "string") conversation.model = model
  if (inputTokens) conversation.usage.set(index, { inputTokens, outputTokens })
}

export const effectChat: Format = {
  name: "effect-chat",
  recognises: (item) =>
    ("role" in item && isObject(item.options)) ||
    hasBlock(
      item,
      (part) =>
        part.type.startsWith("tool-") ||
        part.type === "reasoning" ||
        (part.type === "file" && "mediaType" in part) ||
        (part.type === "text" && isObject(part.options))
    ),
  read
}
