import type * as Prompt from "@effect/ai/Prompt"
import * as Schema from "effect/Schema"
import type { Conversation, Format } from "./Conversation.js"
import { addInput, messageFields, requireContent } from "./message.js"
import {
  callPart,
  commonBlock,
  filePart,
  locate,
  parseArguments,
  type Parts,
  reasoningPart,
  textParts,
  toolOutput
} from "./parts.js"
import {
  Anything,
  type Block,
  blocksOf,
  hasBlock,
  isAbsent,
  isObject,
  type Json,
  MaybeBoolean,
  MaybeString,
  shape
} from "./shapes.js"

const Message = shape("the message", messageFields)
const Reply = shape("the message", {
  ...messageFields,
  // Neither is OpenAI's own, but the servers that copy its API use one or the other.
  reasoning_content: MaybeString,
  reasoning: MaybeString,
  refusal: MaybeString,
  tool_calls: Schema.optional(Schema.NullOr(Schema.Array(Schema.Unknown))),
  function_call: Anything
})
const ToolReply = shape("a tool message", {
  ...messageFields,
  tool_call_id: Schema.String,
  name: MaybeString,
  is_error: MaybeBoolean
})
const FunctionReply = shape("a function message", { ...messageFields, name: Schema.String })
const Call = shape("a tool call", { id: Schema.String, function: Anything, custom: Anything })
const FunctionCall = shape("a tool call's function", { name: Schema.String, arguments: Anything })
const CustomCall = shape("a custom tool call", { name: Schema.String, input: Schema.String })
const Image = shape("an image", { url: Schema.String, detail: MaybeString })
const Audio = shape("an audio block", { data: Schema.String, format: Schema.String })
const Attachment = shape("a file", { file_data: MaybeString, file_id: MaybeString, filename: MaybeString })

const readBlock = (block: Block): Parts => {
  switch (block.type) {
    case "image_url": {
      const { detail, unread, url } = Image(isObject(block.image_url) ? block.image_url : { url: block.image_url })
      return [filePart(locate(url, "image/*"), { openai: { imageDetail: detail }, unread })]
    }
    case "input_audio": {
      const { data, format, unread } = Audio(block.input_audio)
      return [filePart({ mediaType: `audio/${format === "mp3" ? "mpeg" : format}`, data }, { unread })]
    }
    case "file": {
      const { file_data, file_id, filename, unread } = Attachment(block.file)
      return [filePart({ ...locate(file_data ?? file_id, "application/pdf"), fileName: filename }, { unread })]
    }
    default:
      return commonBlock(block)
  }
}

const readCall = (value: unknown): Prompt.Part => {
  const call = Call(value)
  if (!isAbsent(call.custom)) {
    const { input, name } = CustomCall(call.custom)
    return callPart({ id: call.id, name, params: input }, { unread: call.unread })
  }
  const { arguments: input, name, unread } = FunctionCall(call.function)
  return callPart({ id: call.id, name, params: parseArguments(input) }, { unread: { ...unread, ...call.unread } })
}

const readReply = (item: Json, conversation: Conversation): void => {
  const reply = Reply(item)
  const thoughts = [...new Set([reply.reasoning_content, reply.reasoning])]
  // The older function calls have no id, and are answered by name.
  const older = isAbsent(reply.function_call)
    ? []
    : [{ id: FunctionCall(reply.function_call).name, function: reply.function_call }]
  const parts = [
    ...thoughts.flatMap((text) => (text ? [reasoningPart(text)] : [])),
    ...blocksOf(reply.content).flatMap(readBlock),
    ...textParts(reply.refusal),
    ...[...(reply.tool_calls ?? []), ...older].map(readCall)
  ]
  if (parts.length === 0 && reply.unread !== undefined) requireContent(reply.content)
  conversation.assistant(parts, reply.unread)
}

export const openAiChat: Format = {
  name: "openai-chat",
  recognises: (item) =>
    item.role === "function" ||
    ("role" in item &&
      !isAbsent(
        item.tool_calls ??
          item.tool_call_id ??
          item.function_call ??
          item.reasoning_content ??
          item.reasoning ??
          item.refusal
      )) ||
    hasBlock(item, (block) => block.type === "image_url" || block.type === "input_audio" || isObject(block.file)),
  read: (item, conversation) => {
    switch (item.role) {
      case "assistant":
        return readReply(item, conversation)
      case "tool": {
        const { content, is_error, name, tool_call_id: id, unread } = ToolReply(item)
        const output = toolOutput(content, readBlock)
        return conversation.result({ id, name, ...output, isFailure: is_error === true }, { unread })
      }
      case "function": {
        const { content, name, unread } = FunctionReply(item)
        return conversation.result({ id: name, name, ...toolOutput(content, readBlock) }, { unread })
      }
      default: {
        const message = Message(item)
        return addInput(conversation, message, blocksOf(message.content).flatMap(readBlock))
      }
    }
  }
}
