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
  toolOutput,
  unknownPart
} from "./parts.js"
import { Anything, type Block, blocksOf, hasBlock, isAbsent, isBlock, type Json, MaybeString, shape } from "./shapes.js"

const itemFields = { id: MaybeString, status: MaybeString, usage: Anything, model: Anything }

const Message = shape("the message", { ...itemFields, ...messageFields })
const Reasoning = shape("a reasoning item", {
  ...itemFields,
  summary: Anything,
  content: Anything,
  encrypted_content: MaybeString
})
const Thought = shape("a reasoning summary", { text: Schema.String })
const FunctionCall = shape("a tool call", {
  ...itemFields,
  call_id: Schema.String,
  name: Schema.String,
  arguments: Anything,
  input: Anything
})
const BuiltInCall = shape("a tool call", {
  ...itemFields,
  call_id: MaybeString,
  name: MaybeString,
  execution: MaybeString,
  arguments: Anything
})
const HostedCall = shape("a server tool call", {
  ...itemFields,
  name: MaybeString,
  arguments: Anything,
  results: Anything,
  outputs: Anything,
  output: Anything,
  result: Anything,
  error: Anything
})
const Output = shape("a tool result", {
  ...itemFields,
  call_id: MaybeString,
  execution: MaybeString,
  output: Anything,
  tools: Anything
})
const Media = shape("an image or file", {
  image_url: MaybeString,
  file_data: MaybeString,
  file_url: MaybeString,
  file_id: MaybeString,
  filename: MaybeString,
  detail: MaybeString
})
const Identified = shape("a tool call or result", { call_id: Schema.String })

/** Tools that the provider runs, whose call and result are one item. */
const hostedCall = /^(?:web_search|file_search|code_interpreter|image_generation|mcp)_call$/
const isOutput = (type: string): boolean => type.endsWith("_call_output") || type === "tool_search_output"
const isCall = (item: Block): boolean => item.type.endsWith("_call") && ("call_id" in item || "arguments" in item)
const toolName = (type: string): string => type.replace(/_call$/, "")

const readBlock = (block: Block, itemId?: string | null): Parts => {
  if (!/^(?:input_image|input_file|computer_screenshot)$/.test(block.type)) return commonBlock(block, itemId)
  const { detail, file_data, file_id, file_url, filename, image_url, unread } = Media(block)
  const location = image_url ?? file_data ?? file_url ?? file_id
  const mediaType = block.type === "input_file" ? "application/pdf" : "image/*"
  // Logs get shared with their images taken out, and the model still saw one there.
  const source = location ? locate(location, mediaType) : { mediaType, data: "" }
  return [filePart({ ...source, fileName: filename }, { openai: { imageDetail: detail }, unread })]
}

const readMessage = (item: Json, conversation: Conversation): void => {
  const message = Message(item)
  const parts = blocksOf(message.content).flatMap((block) => readBlock(block, message.id))
  if (message.role !== "assistant") return addInput(conversation, message, parts)
  requireContent(message.content)
  conversation.item(parts, message.unread)
}

/** One part for each summary, all with the item's id, which is how the client puts the item together again. */
const readReasoning = (item: Block): Parts => {
  const { content, encrypted_content: encryptedContent, id: itemId, summary, unread } = Reasoning(item)
  const [first = "", ...rest] = [...blocksOf(summary), ...blocksOf(content)].map((block) => Thought(block).text)
  return [
    // The encrypted content is sent once, so it must be counted once.
    reasoningPart(first, { openai: { itemId, encryptedContent }, unread }),
    ...rest.map((text) => reasoningPart(text, { openai: { itemId } }))
  ]
}

/** The arguments of a built-in tool are the item's remaining fields, such as `action` or `code`. */
const builtInParams = (input: unknown, fields: Json | undefined): { params: unknown; unread: Json | undefined } =>
  isAbsent(input) ? { params: fields ?? {}, unread: undefined } : { params: parseArguments(input), unread: fields }

const readCall = (item: Block): Parts => {
  if (item.type === "function_call" || item.type === "custom_tool_call") {
    const call = FunctionCall(item)
    const params = call.input ?? parseArguments(call.arguments)
    return [
      callPart({ id: call.call_id, name: call.name, params }, { openai: { itemId: call.id }, unread: call.unread })
    ]
  }
  const call = BuiltInCall(item)
  const { params, unread } = builtInParams(call.arguments, call.unread)
  const id = call.call_id ?? call.id ?? Identified(item).call_id
  const name = call.name ?? toolName(item.type)
  return [
    callPart(
      { id, name, params, providerExecuted: call.execution === "server" },
      { openai: { itemId: call.id }, unread }
    )
  ]
}

const readHostedCall = (item: Block, conversation: Conversation): void => {
  const call = HostedCall(item)
  const { params, unread } = builtInParams(call.arguments, call.unread)
  const id = call.id ?? item.type
  const name = call.name ?? toolName(item.type)
  conversation.item([callPart({ id, name, params, providerExecuted: true }, { openai: { itemId: call.id }, unread })])
  const image = typeof call.result === "string" && {
    modelOutput: [filePart({ mediaType: "image/*", data: call.result })]
  }
  const result = call.error ??
    call.results ??
    call.outputs ??
    call.output ??
    call.result ?? { status: call.status ?? null }
  conversation.serverResult({ id, result, ...image, isFailure: call.status === "failed" || !isAbsent(call.error) }, {})
}

const readOutput = (item: Block, conversation: Conversation): void => {
  const { call_id, execution, id: itemId, output, status, tools, unread } = Output(item)
  const content = isBlock(output) && output.type === "computer_screenshot" ? [output] : output
  const outcome = { ...toolOutput(tools ?? content, readBlock), isFailure: status === "failed" }
  const options = { openai: { itemId }, unread }
  if (execution === "server") return conversation.serverResult({ ...outcome, id: call_id }, options)
  // Only the local shell puts the call's id under `id`.
  const id = call_id ?? (item.type === "local_shell_call_output" ? itemId : undefined) ?? Identified(item).call_id
  conversation.result({ ...outcome, id }, options)
}

const read = (item: Json, conversation: Conversation): void => {
  if (!isBlock(item) || item.type === "message") return readMessage(item, conversation)
  if (item.type === "reasoning") return conversation.item(readReasoning(item))
  if (hostedCall.test(item.type)) return readHostedCall(item, conversation)
  if (isOutput(item.type)) return readOutput(item, conversation)
  if (isCall(item)) return conversation.item(readCall(item))
  const fromCaller = isAbsent(item.role) ? item.type.endsWith("_response") : item.role !== "assistant"
  if (fromCaller) conversation.user([unknownPart(item)])
  else conversation.item([unknownPart(item)])
}

export const openAiResponses: Format = {
  name: "openai-responses",
  recognises: (item) =>
    hasBlock(item, (block) => /^(?:input_(?:text|image|file)|output_text)$/.test(block.type)) ||
    (isBlock(item) &&
      (/^(?:reasoning|compaction|item_reference)$/.test(item.type) ||
        hostedCall.test(item.type) ||
        isOutput(item.type) ||
        isCall(item))),
  read
}
