/**
 * Converts between OpenAI's Responses API with compaction and what the stock client reads and writes. The client cannot
 * decode a compaction item, so one passes through it encoded in the id of a reasoning item: its carrier.
 */
import { isJson, type Json, objectOf, objectsOf } from "../internal/base/json.js"
import type { Handed, Piece } from "../internal/providers/blocksForTransform.js"
import { attach, contentOf, detach, fromCarrier, isCarrier, toCarrier } from "../internal/providers/nativeBlocks.js"
import { splitAt } from "./requestParts.js"
import type { EventEditor } from "./serverSentEvents.js"

const isBoundary = (item: Json | undefined): boolean => contentOf("openai", item) !== undefined
const isSystem = ({ role }: Json): boolean => role === "system" || role === "developer"
const isOutput = ({ type }: Json): boolean => typeof type === "string" && type.endsWith("_call_output")
const isFromModel = (item: Json): boolean => item.role === "assistant" || (item.role === undefined && !isOutput(item))

const outOfCarrier = (item: Json): ReadonlyArray<Json> => {
  if (!isCarrier(item.id)) return [item]
  const carried = fromCarrier(item.id)
  return isBoundary(carried) ? [carried!] : []
}

const intoCarrier = (item: Json): ReadonlyArray<Json> => {
  if (item.type !== "compaction") return [item]
  return isBoundary(item) ? [{ type: "reasoning", id: toCarrier(item), summary: [] }] : []
}

export const pieceOf = (item: Json): Piece => {
  const { call_id, id, type } = item
  if (type === "reasoning") return { kind: "reasoning", key: String(id) }
  if (typeof call_id === "string") return { kind: isOutput(item) ? "result" : "call", key: call_id }
  return { kind: type === "input_image" || type === "input_file" ? "file" : "other", key: "" }
}

/** Puts the item that `Compaction.chat` or `layer` has stored back in its place. */
export const withHanded = (input: ReadonlyArray<Json>, { block }: Handed): ReadonlyArray<Json> => {
  if (block === undefined) return input
  const [before, after] = splitAt(input, block.at)
  return [...before, block.json, ...after]
}

const withAttached = (carried: Json): ReadonlyArray<Json> => {
  const { after, before, block, pins } = detach(carried)
  const content = pins.map((text) => ({ type: "input_text", text }))
  return [...before, block, ...after, ...(content.length > 0 ? [{ role: "user", content }] : [])]
}

/** OpenAI refuses an item that has its id but not the reasoning that came before it. */
const withoutId = ({ id: _, ...item }: Json): Json => item

/**
 * A request's input from the newest compaction item on, with the system prompt, what is attached to the item, and any
 * call that is answered after it.
 */
export const sinceItem = (input: ReadonlyArray<Json>): ReadonlyArray<Json> => {
  const items = input.flatMap(outOfCarrier)
  const at = items.findLastIndex(isBoundary)
  if (at < 0) return items
  const [before, after] = [items.slice(0, at), items.slice(at + 1)]
  const sameResponse = before.slice(before.findLastIndex((item) => !isFromModel(item)) + 1)
  const answered = new Set(after.filter(isOutput).map(({ call_id }) => call_id))
  const pending = sameResponse.filter((item) => answered.has(item.call_id))
  // The response may go on after the boundary. Its items there lose their reasoning too, up to the next reasoning item.
  let lostReasoning = sameResponse.some(({ type }) => type === "reasoning")
  const rest = after.map((item) => {
    lostReasoning &&= isFromModel(item) && item.type !== "reasoning"
    return lostReasoning ? withoutId(item) : item
  })
  return [...before.filter(isSystem), ...withAttached(items[at]!), ...pending.map(withoutId), ...rest]
}

/** The client keeps encrypted reasoning only with a summary part, and sends an empty one back as none. */
const withSummary = (item: Json): Json =>
  item.type === "reasoning" && item.encrypted_content && objectsOf(item.summary).length === 0
    ? { ...item, summary: [{ type: "summary_text", text: "" }] }
    : item

export const editResponse = (response: Json): Json =>
  Array.isArray(response.output)
    ? { ...response, output: objectsOf(response.output).map(withSummary).flatMap(intoCarrier) }
    : response

/** The whole output is the next context: the item does not hold the user's messages, which come beside it. */
const allIntoCarrier = (output: ReadonlyArray<Json>): ReadonlyArray<Json> => {
  const at = output.findLastIndex(isBoundary)
  return at < 0 ? [] : intoCarrier(attach(output[at]!, { before: output.slice(0, at), after: output.slice(at + 1) }))
}

/** The result of `/responses/compact` as an ordinary response. */
export const asResponse = ({ created_at, id, output, usage }: Json, model: unknown): Json => ({
  id,
  object: "response",
  created_at,
  status: "completed",
  model,
  output: allIntoCarrier(objectsOf(output)),
  usage,
  error: null,
  incomplete_details: null,
  instructions: null,
  metadata: null,
  parallel_tool_calls: true,
  temperature: null,
  top_p: null,
  tool_choice: "auto",
  tools: []
})

/** The client skips events that it cannot decode, so errors, and among them overflows, are put as it expects them. */
export const eventEditor = (): EventEditor => {
  let reported = false

  const errorEvent = ({ sequence_number = 0 }: Json, { code, message, param }: Json): Json => {
    reported = true
    return { type: "error", sequence_number, code, message: message ?? "", param }
  }

  return (event) => {
    if (event.type === "error") return [errorEvent(event, isJson(event.error) ? event.error : event)]
    if (objectOf(event.item).type === "compaction") {
      // The item's content is not final until it is done.
      if (event.type !== "response.output_item.done") return []
      return intoCarrier(objectOf(event.item)).flatMap((item) => [
        { ...event, type: "response.output_item.added", item },
        { ...event, item }
      ])
    }
    if (!isJson(event.response)) return undefined
    const response = editResponse(event.response)
    const { error } = response
    if (!isJson(error)) return [{ ...event, response }]
    const failed = { ...event, response: { ...response, error: { ...error, code: "server_error" } } }
    return reported ? [failed] : [errorEvent(event, error), failed]
  }
}
