/** Converts between OpenAI's Responses API with compaction and what the stock client reads and writes. */
import type { Handed, Piece } from "../internal/providers/exchange.js"
import { attach, contentOf, detach, fromCarrier, isCarrier, toCarrier } from "../internal/providers/native.js"
import { isJson, type Json, objectOf, objectsOf } from "../internal/base/json.js"
import { splitAt } from "./requestParts.js"
import type { EventEditor } from "./serverSentEvents.js"

const isBoundary = (item: Json | undefined): boolean => contentOf("openai", item) !== undefined
const isSystem = ({ role }: Json): boolean => role === "system" || role === "developer"
const isOutput = ({ type }: Json): boolean => typeof type === "string" && type.endsWith("_call_output")
const isModels = (item: Json): boolean => item.role === "assistant" || (item.role === undefined && !isOutput(item))

const unwrap = (item: Json): ReadonlyArray<Json> => {
  if (!isCarrier(item.id)) return [item]
  const carried = fromCarrier(item.id)
  return isBoundary(carried) ? [carried!] : []
}

const wrap = (item: Json): ReadonlyArray<Json> => {
  if (item.type !== "compaction") return [item]
  return isBoundary(item) ? [{ type: "reasoning", id: toCarrier(item), summary: [] }] : []
}

export const pieceOf = (item: Json): Piece => {
  const { call_id, id, type } = item
  if (type === "reasoning") return { kind: "reasoning", key: String(id) }
  if (typeof call_id === "string") return { kind: isOutput(item) ? "result" : "call", key: call_id }
  return { kind: type === "input_image" || type === "input_file" ? "file" : "other", key: "" }
}

/** Puts an item that a wrapper handed over back in its place. */
export const withHanded = (input: ReadonlyArray<Json>, { block }: Handed): ReadonlyArray<Json> => {
  if (block === undefined) return input
  const [before, after] = splitAt(input, block.at)
  return [...before, block.json, ...after]
}

const expand = (carried: Json): ReadonlyArray<Json> => {
  const { after, before, block, pins } = detach(carried)
  const content = pins.map((text) => ({ type: "input_text", text }))
  return [...before, block, ...after, ...(content.length > 0 ? [{ role: "user", content }] : [])]
}

/** With its id, an item needs the reasoning that came before it. */
const unlinked = ({ id: _, ...item }: Json): Json => item

/**
 * A request's input from the newest compaction item on, with the system prompt, what is attached to the item, and any
 * call that is answered after it.
 */
export const sinceItem = (input: ReadonlyArray<Json>): ReadonlyArray<Json> => {
  const items = input.flatMap(unwrap)
  const at = items.findLastIndex(isBoundary)
  if (at < 0) return items
  const [before, after] = [items.slice(0, at), items.slice(at + 1)]
  const sameResponse = before.slice(before.findLastIndex((item) => !isModels(item)) + 1)
  const answered = new Set(after.filter(isOutput).map(({ call_id }) => call_id))
  const pending = sameResponse.filter((item) => answered.has(item.call_id))
  // The response may go on after the boundary. Its items there lose their reasoning too, up to the next reasoning item.
  let lostReasoning = sameResponse.some(({ type }) => type === "reasoning")
  const rest = after.map((item) => {
    lostReasoning &&= isModels(item) && item.type !== "reasoning"
    return lostReasoning ? unlinked(item) : item
  })
  return [...before.filter(isSystem), ...expand(items[at]!), ...pending.map(unlinked), ...rest]
}

/** The client keeps encrypted reasoning only with a summary part, and sends an empty one back as none. */
const withSummary = (item: Json): Json =>
  item.type === "reasoning" && item.encrypted_content && objectsOf(item.summary).length === 0
    ? { ...item, summary: [{ type: "summary_text", text: "" }] }
    : item

export const editResponse = (response: Json): Json =>
  Array.isArray(response.output)
    ? { ...response, output: objectsOf(response.output).map(withSummary).flatMap(wrap) }
    : response

/** The whole output is the next context: the item does not hold the user's messages, which come beside it. */
const wrapAll = (output: ReadonlyArray<Json>): ReadonlyArray<Json> => {
  const at = output.findLastIndex(isBoundary)
  return at < 0 ? [] : wrap(attach(output[at]!, { before: output.slice(0, at), after: output.slice(at + 1) }))
}

/** The result of `/responses/compact` as an ordinary response. */
export const asResponse = ({ created_at, id, output, usage }: Json, model: unknown): Json => ({
  id,
  object: "response",
  created_at,
  status: "completed",
  model,
  output: wrapAll(objectsOf(output)),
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
      return wrap(objectOf(event.item)).flatMap((item) => [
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
