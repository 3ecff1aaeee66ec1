import * as Schema from "effect/Schema"
import type { Conversation, Format } from "./Conversation.js"
import { addInput, messageFields, requireContent } from "./message.js"
import { callPart, commonBlock, filePart, locate, type Parts, reasoningPart, toolOutput, unknownPart } from "./parts.js"
import {
  Anything,
  type Block,
  blocksOf,
  hasBlock,
  isBlock,
  type Json,
  MaybeBoolean,
  MaybeString,
  shape
} from "./shapes.js"

const Message = shape("the message", { ...messageFields, id: Anything })
const Thinking = shape("a thinking block", { thinking: Schema.String, signature: MaybeString })
const Redacted = shape("a redacted thinking block", { data: Schema.String })
const Call = shape("a tool call", { id: Schema.String, name: Schema.String, input: Anything, cache_control: Anything })
const Result = shape("a tool result", {
  tool_use_id: Schema.String,
  content: Anything,
  is_error: MaybeBoolean,
  cache_control: Anything
})
const Media = shape("an image or document", {
  source: Anything,
  title: MaybeString,
  context: MaybeString,
  citations: Anything,
  cache_control: Anything
})
const Source = shape("the source of an image or document", {
  media_type: MaybeString,
  data: MaybeString,
  url: MaybeString,
  file_id: MaybeString
})

const isCall = (block: Block): boolean => /^(?:server_|mcp_)?tool_use$/.test(block.type)
const isServerResult = (block: Block): boolean => block.type.endsWith("_tool_result")
const isMedia = (block: Block): boolean => (block.type === "image" || block.type === "document") && "source" in block

const readMedia = (block: Block): Parts => {
  const { cache_control: cacheControl, citations, context, source, title, unread } = Media(block)
  const { data, file_id, media_type, url } = Source(source)
  const location = url ?? file_id
  const mediaType = media_type ?? (block.type === "image" ? "image/*" : "application/pdf")
  // A document can also be made of blocks, which a file part cannot hold.
  if (typeof data !== "string" && !location) return [unknownPart(block)]
  const file = typeof data === "string" ? { mediaType, data } : locate(location, mediaType)
  return [
    filePart(file, { anthropic: { cacheControl, citations, documentTitle: title, documentContext: context }, unread })
  ]
}

const readBlock = (block: Block): Parts => {
  if (isMedia(block)) return readMedia(block)
  if (isCall(block)) {
    const { cache_control: cacheControl, id, input, name, unread } = Call(block)
    const providerExecuted = block.type !== "tool_use"
    return [callPart({ id, name, params: input ?? {}, providerExecuted }, { anthropic: { cacheControl }, unread })]
  }
  switch (block.type) {
    case "thinking": {
      const { signature, thinking, unread } = Thinking(block)
      return [reasoningPart(thinking, { anthropic: signature ? { type: "thinking", signature } : undefined, unread })]
    }
    case "redacted_thinking": {
      const { data, unread } = Redacted(block)
      return [reasoningPart("", { anthropic: { type: "redacted_thinking", redactedData: data }, unread })]
    }
    default:
      return commonBlock(block)
  }
}

const readResult = (block: Block, conversation: Conversation): void => {
  const { cache_control: cacheControl, content, is_error, tool_use_id: id, unread } = Result(block)
  const options = { anthropic: { cacheControl }, unread }
  if (isServerResult(block)) {
    const isFailure = is_error === true || (isBlock(content) && content.type.endsWith("_error"))
    conversation.serverResult({ id, result: content ?? "", isFailure }, options)
  } else {
    conversation.result({ id, ...toolOutput(content, readBlock), isFailure: is_error === true }, options)
  }
}

const read = (item: Json, conversation: Conversation): void => {
  const message = Message(item)
  const blocks = blocksOf(message.content)
  if (message.role === "assistant") {
    requireContent(message.content)
    conversation.assistant([], message.unread, message.id ?? undefined)
    for (const block of blocks) {
      if (isServerResult(block)) readResult(block, conversation)
      else conversation.extend(readBlock(block))
    }
    return
  }
  // Results come first wherever they stood, so that they follow their calls.
  const others = blocks.filter((block) => block.type !== "tool_result")
  for (const block of blocks) if (block.type === "tool_result") readResult(block, conversation)
  if (others.length > 0 || blocks.length === 0) addInput(conversation, message, others.flatMap(readBlock))
}

export const anthropicMessages: Format = {
  name: "anthropic-messages",
  recognises: (item) =>
    "stop_reason" in item ||
    hasBlock(
      item,
      (block) =>
        isCall(block) ||
        isMedia(block) ||
        "tool_use_id" in block ||
        block.type === "tool_result" ||
        block.type === "redacted_thinking" ||
        typeof block.thinking === "string"
    ),
  read
}
