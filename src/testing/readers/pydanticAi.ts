/** Pydantic AI's messages, as `all_messages_json()` writes them: requests and responses, each a list of parts. */
import * as Schema from "effect/Schema"
import { objectOf } from "../../internal/base/json.js"
import type { Conversation, Format, ToolResult } from "./Conversation.js"
import { recordResponse } from "./message.js"
import {
  callPart,
  filePart,
  locate,
  parseArguments,
  type Parts,
  reasoningPart,
  textParts,
  type ToolOutput,
  unknownPart
} from "./parts.js"
import { Anything, isList, isObject, type Json, Malformed, MaybeString, shape } from "./shapes.js"

const Message = shape("the message", { parts: Schema.Array(Schema.Unknown), instructions: MaybeString })
const Part = shape("a part", { part_kind: Schema.String, content: Anything })
const Text = shape("a text part", { part_kind: Anything, content: Schema.String })
const toolFields = { part_kind: Anything, tool_name: Schema.String, tool_call_id: MaybeString }
const Call = shape("a tool call", { ...toolFields, args: Anything })
const Return = shape("a tool result", { ...toolFields, content: Anything, outcome: MaybeString })
const Binary = shape("a file", { data: Schema.String, media_type: Schema.String })
const Link = shape("a link to a file", { url: Schema.String, media_type: MaybeString })

const LINKS: ReadonlyMap<unknown, string> = new Map([
  ["image-url", "image/*"],
  ["audio-url", "audio/*"],
  ["video-url", "video/*"],
  ["document-url", "application/pdf"]
])

const listOf = (content: unknown): ReadonlyArray<unknown> => (isList(content) ? content : [content])

const readContent = (content: unknown): Parts => {
  if (typeof content === "string") return textParts(content)
  if (!isObject(content) || typeof content.kind !== "string") throw new Malformed(`its content has no "kind"`)
  const linked = LINKS.get(content.kind)
  if (linked !== undefined) {
    const { media_type, url } = Link(content)
    return [filePart(locate(url, media_type ?? linked))]
  }
  if (content.kind === "binary") {
    const { data, media_type } = Binary(content)
    // Pydantic writes bytes in base64's URL alphabet.
    return [filePart({ mediaType: media_type, data: data.replaceAll("-", "+").replaceAll("_", "/") })]
  }
  if (content.kind === "text-content") return textParts(Text(content).content)
  return content.kind === "cache-point" ? [] : [unknownPart({ ...content, type: content.kind })]
}

const isFile = (value: unknown): boolean =>
  isObject(value) && (value.kind === "binary" ? "media_type" in value && "data" in value : LINKS.has(value.kind))

const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value ?? null))

const outputOf = (result: unknown): ToolOutput =>
  listOf(result).some(isFile)
    ? { result, modelOutput: listOf(result).flatMap((each) => readContent(isFile(each) ? each : asText(each))) }
    : { result: result ?? null }

/** Early versions gave no id where the model gave none, and paired by name. */
const resultOf = (part: unknown, isRetry = false): ToolResult => {
  const { content, outcome, tool_call_id, tool_name: name } = Return(part)
  const isFailure = isRetry || (outcome ?? "success") !== "success"
  return { id: tool_call_id ?? name, name, ...outputOf(content), isFailure }
}

const readRequestPart = (part: unknown, conversation: Conversation): void => {
  const { content, part_kind: kind, unread } = Part(part)
  if (kind === "system-prompt") conversation.system(textParts(Text(part).content))
  else if (kind === "user-prompt") conversation.user(listOf(content).flatMap(readContent))
  else if (kind === "tool-return") conversation.result(resultOf(part), {})
  else if (kind !== "retry-prompt") conversation.user([unknownPart({ ...unread, content, type: kind })])
  else if (unread?.tool_name === undefined) conversation.user(textParts(asText(content)))
  else conversation.result(resultOf(part, true), {})
}

const readResponsePart = (part: unknown): Parts => {
  const { content, part_kind: kind, unread } = Part(part)
  switch (kind) {
    case "text":
      return textParts(Text(part).content)
    case "thinking": {
      const thought = Text(part)
      return [reasoningPart(thought.content, { unread: thought.unread })]
    }
    case "tool-call":
    case "builtin-tool-call": {
      const { args, tool_call_id, tool_name: name } = Call(part)
      const call = { id: tool_call_id ?? name, name, params: parseArguments(args || undefined) }
      return [callPart({ ...call, providerExecuted: kind !== "tool-call" }, {})]
    }
    case "file":
      return readContent(content)
    default:
      return [unknownPart({ ...unread, content, type: kind })]
  }
}

const readResponse = (item: Json, conversation: Conversation): void => {
  conversation.assistant([])
  for (const part of Message(item).parts) {
    if (Part(part).part_kind === "builtin-tool-return") conversation.serverResult(resultOf(part), {})
    else conversation.extend(readResponsePart(part))
  }
  // The newer names for usage are those of OpenAI Responses, which are read for every format.
  const { request_tokens: prompt_tokens, response_tokens: completion_tokens } = objectOf(item.usage)
  recordResponse(conversation, { model: item.model_name, usage: { prompt_tokens, completion_tokens } })
}

const read = (item: Json, conversation: Conversation): void => {
  if (item.kind === "response") return readResponse(item, conversation)
  const { instructions, parts } = Message(item)
  // Every request repeats the instructions, and the model is sent them once.
  if (conversation.isEmpty) conversation.system(textParts(instructions))
  conversation.endReply()
  for (const part of parts) readRequestPart(part, conversation)
}

export const pydanticAi: Format = {
  name: "pydantic-ai",
  recognises: (item) => (item.kind === "request" || item.kind === "response") && isList(item.parts),
  read
}
