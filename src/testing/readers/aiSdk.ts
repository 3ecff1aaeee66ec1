/** The AI SDK's `ModelMessage`, saved as JSON. The converter trusts its input, so that is checked here. */
import * as Schema from "effect/Schema"
import { toMessage } from "../../ai-sdk/messages.js"
import { objectOf } from "../../internal/base/json.js"
import type { Conversation, Format } from "./Conversation.js"
import { requireContent } from "./message.js"
import { bytesOf } from "./parts.js"
import { badRole, type Block, blocksOf, hasBlock, isAbsent, isList, type Json, Malformed, shape } from "./shapes.js"

const Text = shape("a text or reasoning part", { text: Schema.String })
const toolFields = { toolCallId: Schema.String, toolName: Schema.String }
const Call = shape("a tool call", toolFields)
const Result = shape("a tool result", toolFields)
const Output = shape("a tool result's output", { type: Schema.String })
const System = shape("a system message", { content: Schema.String })

/** Bytes do not survive `JSON.stringify`, whether bare or tagged. */
const fileData = (data: unknown): unknown => {
  if (isAbsent(data)) throw new Malformed("an image or file has no data, URL or id")
  const tagged = objectOf(data)
  if (tagged.type === "text") Text(tagged)
  return tagged.type === "data" ? { ...tagged, data: bytesOf(tagged.data) ?? tagged.data } : (bytesOf(data) ?? data)
}

/** Before version 5, a call had `args` and a result had `result`. */
const checked = (part: Block): Json => {
  const { args, isError, result, ...rest } = part
  switch (part.type) {
    case "text":
    case "reasoning":
      Text(part)
      return part
    case "image":
      return { ...part, image: fileData(part.image) }
    case "file":
      return { ...part, data: fileData(part.data), mediaType: part.mediaType ?? part.mimeType }
    case "tool-call":
      Call(part)
      return { ...rest, input: part.input ?? args ?? {} }
    case "tool-result": {
      Result(part)
      const output = objectOf(part.output ?? { type: isError === true ? "error-json" : "json", value: result ?? null })
      const hasParts = Output(output).type === "content"
      return { ...rest, output: hasParts ? { ...output, value: blocksOf(output.value).map(checked) } : output }
    }
    default:
      return part
  }
}

const read = (item: Json, conversation: Conversation): void => {
  const { content, role } = item
  if (role === "system") System(item)
  else if (role !== "user" && role !== "assistant" && role !== "tool") throw badRole(role)
  requireContent(content)
  if (role === "tool" && !isList(content)) throw new Malformed("the content of a tool message is not a list")
  const message = { ...item, content: typeof content === "string" ? content : blocksOf(content).map(checked) }
  conversation.message(toMessage(message, 0))
}

/** Effect's parts have the same types, with other fields. */
const isOwnPart = (part: Block): boolean =>
  "providerOptions" in part ||
  ((part.type === "tool-call" || part.type === "tool-result") && "toolCallId" in part) ||
  (part.type === "image" && "image" in part) ||
  (part.type === "file" &&
    "data" in part &&
    ("filename" in part || "mimeType" in part || (objectOf(part.data).type ?? "Buffer") !== "Buffer"))

export const aiSdk: Format = {
  name: "ai-sdk",
  recognises: (item) => ("role" in item && "content" in item && "providerOptions" in item) || hasBlock(item, isOwnPart),
  read
}
