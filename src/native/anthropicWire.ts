/**
 * Converts between Anthropic's Messages API with compaction and what the stock client reads and writes. The client
 * cannot decode a compaction block, so one passes through it encoded in a redacted thinking block: its carrier.
 */
import { type Json, objectOf, objectsOf } from "../internal/base/json.js"
import type { Bill, Handed, Piece } from "../internal/providers/blocksForTransform.js"
import { contentOf, detach, fromCarrier, isCarrier, toCarrier } from "../internal/providers/nativeBlocks.js"
import { contentsOf, splitAt } from "./requestParts.js"
import type { EventEditor } from "./serverSentEvents.js"

const isBoundary = (block: Json | undefined): boolean => contentOf("anthropic", block) !== undefined

const outOfCarrier = (block: Json): ReadonlyArray<Json> => {
  if (block.type !== "redacted_thinking" || !isCarrier(block.data)) return [block]
  const carried = fromCarrier(block.data)
  return isBoundary(carried) ? [carried!] : []
}

const intoCarrier = (block: Json): ReadonlyArray<Json> => {
  if (block.type !== "compaction") return [block]
  return isBoundary(block) ? [{ type: "redacted_thinking", data: toCarrier(block) }] : []
}

export const pieceOf = ({ id, tool_use_id, type }: Json): Piece => {
  if (type === "thinking" || type === "redacted_thinking") return { kind: "reasoning", key: "" }
  if (typeof tool_use_id === "string") return { kind: "result", key: tool_use_id }
  if (typeof id === "string") return { kind: "call", key: id }
  return { kind: type === "image" || type === "document" ? "file" : "other", key: "" }
}

/** Puts the block that `Compaction.chat` or `layer` has stored in place of the messages that it stands for. */
export const withHanded = (messages: ReadonlyArray<Json>, { block }: Handed): ReadonlyArray<Json> => {
  if (block === undefined) return messages
  const [, after] = splitAt(messages, block.at)
  const reply = after[0]?.role === "assistant" ? contentsOf(after.shift()!) : []
  return [{ role: "assistant", content: [block.json, ...reply] }, ...after]
}

/** A block that was made on demand is signed, and one that a threshold set off is not. */
export const isSigned = (block: Json): boolean => typeof block.signature === "string"

/** The block that a request's messages open on, if they do. */
export const leadingBlock = ([first]: ReadonlyArray<Json>): Json | undefined =>
  objectsOf(first?.content).slice(0, 1).find(isBoundary)

/** Adds texts to the user's turn that opens `messages`, after its results, or else as a turn of their own. */
const withUserTexts = (texts: ReadonlyArray<string>, messages: ReadonlyArray<Json>): ReadonlyArray<Json> => {
  if (texts.length === 0) return messages
  const joins = messages[0]?.role === "user"
  const content = joins ? contentsOf(messages[0]!) : []
  const at = content.findLastIndex(({ type }) => type === "tool_result") + 1
  const added = content.toSpliced(at, 0, ...texts.map((text) => ({ type: "text", text })))
  return [{ role: "user", content: added }, ...messages.slice(joins ? 1 : 0)]
}

/** The messages without the block that they open on. */
const afterBlock = ([first, ...later]: ReadonlyArray<Json>): ReadonlyArray<Json> => {
  const content = contentsOf(first!).slice(1)
  return content.length > 0 ? [{ ...first, content }, ...later] : later
}

/** Pins follow the block, unless a reply came with it: that reply's thinking is signed as following the block directly. */
const withPins = (messages: ReadonlyArray<Json>): ReadonlyArray<Json> => {
  const carried = leadingBlock(messages)
  if (carried === undefined) return messages
  const { block, endsReply, pins } = detach(carried)
  const [first, ...later] = messages
  if (pins.length > 0 && (endsReply || isSigned(block))) {
    return [{ ...first, content: [block] }, ...withUserTexts(pins, afterBlock(messages))]
  }
  const reply = { ...first, content: contentsOf(first!).with(0, block) }
  return later.length === 0 ? [reply] : [reply, ...withUserTexts(pins, later)]
}

/** A request's messages from the newest block on. The block may open the conversation, and after a pause end it. */
export const sinceBlock = (messages: ReadonlyArray<Json>): ReadonlyArray<Json> => {
  const kept: Array<Json> = []
  for (const message of messages.toReversed()) {
    if (message.role !== "assistant" || !Array.isArray(message.content)) {
      kept.push(message)
      continue
    }
    const content = objectsOf(message.content).flatMap(outOfCarrier)
    const block = content.findLastIndex(isBoundary)
    if (content.length > 0) kept.push({ ...message, content: content.slice(Math.max(0, block)) })
    if (block >= 0) break
  }
  return withPins(kept.reverse())
}

const REFUSED_FIELDS = ["context_management", "output_format", "stop_sequences", "tool_choice"]

/**
 * A request for a block in place of a reply. Anthropic refuses the fields that only shape a reply, and
 * `context_management`. An unsigned block needs that field, so its summary goes as text.
 */
export const compactRequest = (body: Json, messages: ReadonlyArray<Json>, instructions: string | undefined): Json => {
  const block = leadingBlock(messages)
  return {
    ...Object.fromEntries(Object.entries(body).filter(([field]) => !REFUSED_FIELDS.includes(field))),
    output_config: body.output_config && { ...objectOf(body.output_config), format: undefined },
    messages: block && !isSigned(block) ? withUserTexts([String(block.content)], afterBlock(messages)) : messages,
    compaction: { type: "summarize", instructions }
  }
}

const countOf = (value: unknown): number => (typeof value === "number" ? value : 0)

const NO_TOKENS = { input_tokens: 0, output_tokens: 0, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 }

/**
 * A response's usage becomes that of its last `message` iteration, which is the size of the context, and the other
 * iterations are billed apart. A pause has no such iteration.
 */
const splitUsage = (usage: Json, bill: Bill): Json => {
  const iterations = objectsOf(usage.iterations)
  if (iterations.length === 0) return usage
  const last = iterations.findLast(({ type }) => type === "message")
  for (const iteration of iterations) {
    if (iteration === last) continue
    const cached = countOf(iteration.cache_read_input_tokens)
    const cacheWrite = countOf(iteration.cache_creation_input_tokens)
    const input = countOf(iteration.input_tokens) + cacheWrite + cached
    bill({ input, output: countOf(iteration.output_tokens), cached, cacheWrite }, iteration.type === "compaction")
  }
  const { type: _, ...counts } = last ?? {}
  return { ...usage, ...NO_TOKENS, cache_creation: null, ...counts }
}

/** The client knows one reason for a turn that stopped and can be resumed. */
const withKnownStop = (self: Json): Json =>
  self.stop_reason === "compaction" ? { ...self, stop_reason: "pause_turn" } : self

export const editMessage = (message: Json, bill: Bill): Json =>
  Array.isArray(message.content)
    ? {
        ...withKnownStop(message),
        content: objectsOf(message.content).flatMap(intoCarrier),
        usage: splitUsage(objectOf(message.usage), bill)
      }
    : message

/** The response to `compactRequest`, whose own usage is zero. Its one iteration is what the call cost. */
export const editCompacted = (message: Json): Json => {
  const usage = objectOf(message.usage)
  const iterations = objectsOf(usage.iterations).map((iteration) => ({ ...iteration, type: "message" }))
  return editMessage({ ...message, usage: { ...usage, iterations } }, () => {})
}

const inputCountsOf = (usage: Json): string =>
  [usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens].map(countOf).join()

/** Collects a streamed compaction block, and sends it on whole in its carrier. */
export const eventEditor = (bill: Bill): EventEditor => {
  let opening: Json = {}
  let open: { readonly index: unknown; block: Json } | undefined

  const extend = (block: Json, { type: _, ...delta }: Json): Json =>
    typeof block.content === "string"
      ? { ...block, ...delta, content: block.content + (delta.content ?? "") }
      : { ...block, ...delta }

  const close = (event: Json): ReadonlyArray<Json> => {
    const reported = objectOf(event.usage)
    const usage = splitUsage(reported, bill)
    const closing = { ...event, delta: withKnownStop(objectOf(event.delta)), usage }
    if (usage === reported || inputCountsOf(usage) === inputCountsOf(objectOf(opening.usage))) return [closing]
    // The client takes the input from `message_start` alone, which gave the size before the compaction.
    const message = { ...opening, content: [], usage: { ...objectOf(opening.usage), ...usage } }
    return [{ type: "message_start", message }, closing]
  }

  return (event) => {
    const { index, type } = event
    if (type === "message_start") opening = objectOf(event.message)
    if (type === "message_delta") return close(event)
    if (type === "content_block_start" && objectOf(event.content_block).type === "compaction") {
      open = { index, block: objectOf(event.content_block) }
      return []
    }
    if (open === undefined || index !== open.index) return undefined
    if (type !== "content_block_stop") {
      open.block = extend(open.block, objectOf(event.delta))
      return []
    }
    const carriers = intoCarrier(open.block)
    open = undefined
    return carriers.flatMap((carrier) => [{ type: "content_block_start", index, content_block: carrier }, event])
  }
}
