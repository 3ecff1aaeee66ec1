/** Converts between the AI SDK's messages and `Prompt`. A model's own prompt has the same shape, and converts too. */
import * as Prompt from "@effect/ai/Prompt"
import type { ModelMessage } from "ai"
import { isJson, type Json, objectOf } from "../internal/base/json.js"
import { type Message, modelOutputOf, type Part, partsOf, textOfPart } from "../internal/history/parts.js"
import { extrasOf, optionsOf, otherFields, restored } from "./extraFields.js"
import { fromFile, isFile, toFile } from "./files.js"

const DENIED = "execution-denied"

/** The output type that a result gets unless it is known to have had another. */
const outputTypeOf = (result: unknown, isFailure: boolean): string =>
  (isFailure ? "error-" : "") + (typeof result === "string" ? "text" : "json")

const VALUE_TYPES: ReadonlyArray<unknown> = ["text", "json", "error-text", "error-json"]

const toResult = (part: Json, isInReply: boolean): Part => {
  const output = objectOf(part.output)
  const type = String(output.type)
  const modelOutput = type === "content" && Array.isArray(output.value) ? output.value.map(toUserPart) : undefined
  const hasValue = modelOutput !== undefined || VALUE_TYPES.includes(type)
  const result = modelOutput?.map(textOfPart).join("\n") ?? (hasValue ? output.value : output)
  const isFailure = type === DENIED || type.startsWith("error-")
  const inner = hasValue ? otherFields(output, ["type", "value"]) : undefined
  const isUsual = modelOutput !== undefined || type === outputTypeOf(result, isFailure)
  const extras = isUsual ? inner && { inner } : { form: hasValue ? type : "whole", ...(inner && { inner }) }
  return Prompt.makePart("tool-result", {
    id: part.toolCallId,
    name: part.toolName,
    result,
    isFailure,
    providerExecuted: isInReply,
    ...(modelOutput && { modelOutput }),
    options: optionsOf(part, ["type", "toolCallId", "toolName", "output"], extras)
  } as never)
}

/** A strategy may have put text in place of the result, so its form is followed only where it still fits. */
const outputOf = (part: Prompt.ToolResultPart): unknown => {
  const { isFailure, result } = part
  const { form, inner } = extrasOf(part)
  const content = modelOutputOf(part)
  if (content !== undefined) return { ...inner, type: "content", value: content.map(fromPart) }
  if (form === "whole" && isJson(result) && "type" in result) return result
  const type = form?.endsWith("json") ? form : outputTypeOf(result, isFailure)
  return { ...inner, type, value: result ?? null }
}

const CALL_FIELDS = ["type", "toolCallId", "toolName", "input"]

const toPart = (part: unknown, isInReply: boolean): Part => {
  if (!isJson(part) || typeof part.type !== "string") throw new TypeError("toPrompt: a part of a message has no type")
  const { type } = part
  if (type === "text" || type === "reasoning") {
    return Prompt.makePart(type, { text: part.text, options: optionsOf(part, ["type", "text"]) } as never)
  }
  if (type === "tool-call") {
    const providerExecuted = part.providerExecuted === true
    const options = optionsOf(part, providerExecuted ? [...CALL_FIELDS, "providerExecuted"] : CALL_FIELDS)
    const { input: params, toolCallId: id, toolName: name } = part
    return Prompt.makePart(type, { id, name, params, providerExecuted, options } as never)
  }
  if (type === "tool-result") return toResult(part, isInReply)
  if (isFile(part)) return toFile(part)
  // Approvals have the same fields in Effect 4. They, and parts that Effect does not know, keep theirs.
  const fields = otherFields(part, ["providerOptions", "options"])!
  return Prompt.makePart(type as "text", { ...fields, options: optionsOf(part, Object.keys(fields)) } as never)
}

const toUserPart = (part: unknown): Part => toPart(part, false)
const toReplyPart = (part: unknown): Part => toPart(part, true)

/** The fields that every part of a `Prompt` has. */
const COMMON_FIELDS = Object.keys(Prompt.makePart("text", {} as never))

const fromPart = (part: Part): Json => {
  const { type } = part
  if (type === "file") return fromFile(part)
  if (type === "tool-call") {
    const call = { type, toolCallId: part.id, toolName: part.name, input: part.params }
    return restored(part, part.providerExecuted ? { ...call, providerExecuted: true } : call)
  }
  if (type === "tool-result") {
    return restored(part, { type, toolCallId: part.id, toolName: part.name, output: outputOf(part) })
  }
  return restored(part, { type, ...otherFields(part as unknown as Json, COMMON_FIELDS) })
}

const ROLES: ReadonlyArray<unknown> = ["system", "user", "assistant", "tool"]
const MESSAGE_FIELDS = ["role", "content"]

/** Throws a `TypeError` for anything that is not a message of the AI SDK. */
export const toMessage = (given: unknown, at: number): Message => {
  const message = objectOf(given)
  const { content } = message
  const role = message.role as "user"
  const isSystem = message.role === "system"
  if (!ROLES.includes(role)) throw new TypeError(`toPrompt: message ${at} needs one of the roles ${ROLES.join(", ")}`)
  if (typeof content === "string") {
    const options = optionsOf(message, MESSAGE_FIELDS, isSystem ? undefined : { form: "string" })
    return Prompt.makeMessage(role, {
      content: isSystem ? content : [Prompt.makePart("text", { text: content })],
      options
    } as never)
  }
  if (isSystem || !Array.isArray(content)) {
    const hint = "parts" in message ? ". Pass UI messages through convertToModelMessages first" : ""
    throw new TypeError(
      `toPrompt: the content of message ${at} must be a string${isSystem ? "" : " or an array"}${hint}`
    )
  }
  const parts = content.map(message.role === "assistant" ? toReplyPart : toUserPart)
  return Prompt.makeMessage(role, { content: parts, options: optionsOf(message, MESSAGE_FIELDS) } as never)
}

export const fromMessage = (message: Message): ModelMessage => {
  const parts = partsOf(message).map(fromPart)
  const [first] = parts
  const isPlainText = parts.length === 1 && first!.type === "text" && Object.keys(first!).length === 2
  const isString = isPlainText && extrasOf(message).form === "string"
  const content = message.role === "system" ? message.content : isString ? first!.text : parts
  return restored(message, { role: message.role, content }) as ModelMessage
}

/**
 * The AI SDK's messages as a `Prompt`. `providerOptions` become `options`, which also hold whatever `Prompt` has no
 * field for, so that `fromPrompt` gives the same messages back.
 */
export const toPrompt = (messages: ReadonlyArray<ModelMessage>): Prompt.Prompt => {
  if (!Array.isArray(messages)) throw new TypeError("toPrompt: messages must be an array")
  return Prompt.fromMessages(messages.map(toMessage))
}

/** A `Prompt` as the AI SDK's messages. This library's marks go into `providerOptions`, where providers ignore them. */
export const fromPrompt = (prompt: Prompt.Prompt): Array<ModelMessage> => {
  if (!Prompt.isPrompt(prompt)) throw new TypeError("fromPrompt: prompt must be a Prompt")
  return prompt.content.map(fromMessage)
}
