import { checkCacheMarks, type Position, promptCache, settingsOf } from "./anthropic-cache.js"
import {
  BINDING_BETA,
  type Block,
  blocksOf,
  type Body,
  checkRequest,
  compactEdit,
  hasBeta,
  type Located,
  signBlock
} from "./anthropic-rules.js"
import { isThinking, sign, verifyThinking } from "./anthropic-thinking.js"
import { type Dialect, type Events, halves, namedFrame, nextId, Refusal, textOf } from "./dialect.js"
import { serve } from "./server.js"
import {
  CALL_TOKENS,
  type Count,
  counter,
  documentTokens,
  imagePatches,
  MESSAGE_TOKENS,
  replyTokens,
  total
} from "./tokens.js"
import type { Json, Message, Options, Reply, Usage, View } from "./types.js"

export interface AnthropicOptions extends Options {
  /** Counts `max_tokens` against the window too, as older models do. */
  readonly reserveOutput?: boolean
  /** `false` stands for an older model, whose signatures do not cover the conversation. */
  readonly bindThinking?: boolean
  /** 50,000 like the provider's, unless a test wants to compact sooner. */
  readonly minimumTrigger?: number
  /** The clock by which cache entries expire, in milliseconds. */
  readonly now?: () => number
  /** The content of a compaction block. `null` is a compaction that failed. */
  readonly summary?: (view: View) => string | null
}

const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  500: "api_error"
}
const STOP_REASONS = {
  length: "max_tokens",
  "content-filter": "refusal",
  "context-window": "model_context_window_exceeded"
}
/** The provider adds instructions of its own when there are tools. */
const TOOL_PREAMBLE_TOKENS = 300

const blockTokens = (count: Count, block: Block): number => {
  const data = block.source?.data ?? ""
  switch (block.type) {
    case "text":
    case "thinking":
      return count(block.text ?? block.thinking ?? "")
    case "image":
      return Math.min(1568, imagePatches(data, 28))
    case "document":
      return block.source?.type === "text" ? count(data) : documentTokens(data)
    case "tool_use":
      return CALL_TOKENS + count(block.name ?? "") + count(JSON.stringify(block.input))
    case "tool_result":
    case "compaction":
      return blocksOf(block.content).reduce((sum, inner) => sum + blockTokens(count, inner), CALL_TOKENS)
    default:
      return count(JSON.stringify(block))
  }
}

export const toolPieces = (count: Count, tools: Body["tools"] = []): Array<Position> =>
  tools.map((tool, index) => ({
    value: tool,
    tokens: count(JSON.stringify({ ...tool, cache_control: undefined })) + (index === 0 ? TOOL_PREAMBLE_TOKENS : 0),
    mark: tool.cache_control
  }))

const piecesOf = (count: Count, body: Body, located: ReadonlyArray<Located>): Array<Position> => [
  ...toolPieces(count, body.tools),
  ...blocksOf(body.system).map((block) => ({
    value: block,
    tokens: blockTokens(count, block),
    mark: block.cache_control
  })),
  ...located.map(({ role, block }, index) => ({
    value: [role, block, index === 0 && settingsOf(body, located)],
    tokens: blockTokens(count, block) + (role === located[index - 1]?.role ? 0 : MESSAGE_TOKENS),
    // A mark on the request itself applies to its last block.
    mark: block.cache_control ?? (index === located.length - 1 ? body.cache_control : undefined)
  }))
]

const joinText = (content: Block["content"]) =>
  blocksOf(content)
    .flatMap((block) => block.text ?? [])
    .join("\n")

const viewOf = (body: Body, located: ReadonlyArray<Located>, tokens: number): View => ({
  system: joinText(body.system),
  tools: (body.tools ?? []).map((tool) => tool.name),
  messages: located.flatMap(({ role, block }): Array<Message> => {
    if (block.type === "tool_result") return [{ role: "tool", text: joinText(block.content) }]
    const text = block.type === "compaction" ? joinText(block.content) : block.text
    return text ? [{ role, text }] : []
  }),
  tokens,
  images: located.flatMap(({ block }) => [block, ...blocksOf(block.content)]).filter(({ type }) => type === "image")
    .length,
  reasoning: located.filter(({ block }) => isThinking(block)).length
})

const overflowOf = ({ window = 200_000, reserveOutput }: AnthropicOptions, tokens: number, maxTokens: number) => {
  if (tokens > window) return new Refusal(`prompt is too long: ${tokens} tokens > ${window} maximum`)
  if (!reserveOutput || tokens + maxTokens <= window) return undefined
  return new Refusal(`input length and \`max_tokens\` exceed context limit: ${tokens} + ${maxTokens} > ${window}`)
}

const replyBlocks = (body: Body, reply: Reply): Array<Block> => {
  // Structured output is asked for by forcing a tool.
  const forced = reply.object && body.tool_choice?.name
  const calls = forced ? [{ name: forced, params: reply.object, id: undefined }] : (reply.calls ?? [])
  const text = forced ? undefined : textOf(reply)
  return [
    ...(text === undefined ? [] : [{ type: "text", text }]),
    ...calls.map(({ id, name, params = {} }) => ({ type: "tool_use", id: id ?? nextId("toolu"), name, input: params }))
  ]
}

const wireUsage = ({ input, output, cacheRead, cacheWrite }: Usage) => ({
  input_tokens: input - cacheRead - cacheWrite,
  cache_creation_input_tokens: cacheWrite,
  cache_read_input_tokens: cacheRead,
  output_tokens: output
})

const wireIteration = (type: string, usage: Usage) => ({ type, ...wireUsage(usage), cache_creation: null })

const blockEvents = (block: Block, index: number): Array<Json> => {
  const events = (empty: Json, deltas: ReadonlyArray<Json>) => [
    { type: "content_block_start", index, content_block: { ...block, ...empty } },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index }
  ]
  const deltas = (type: string, key: string, text = "") => halves(text).map((half) => ({ type, [key]: half }))
  switch (block.type) {
    case "compaction":
      if (block.signature) return events({}, [])
      return events({ content: null }, [{ type: "compaction_delta", content: block.content }])
    case "thinking":
      return events({ thinking: "", signature: "" }, [
        ...deltas("thinking_delta", "thinking", block.thinking),
        { type: "signature_delta", signature: block.signature }
      ])
    case "tool_use":
      return events({ input: {} }, deltas("input_json_delta", "partial_json", JSON.stringify(block.input)))
    default:
      return events({ text: "" }, deltas("text_delta", "text", block.text))
  }
}

const eventsOf = (message: Json & { readonly content: ReadonlyArray<Block> }, first: Usage): Events => {
  const all = message.content.map(blockEvents)
  const of = (...types: Array<string>) => all.filter((_, index) => types.includes(message.content[index]!.type))
  const text = of("text").flat()
  // The opening usage is that of the input as sent, even if it is then compacted.
  const opened = { ...message, content: [], stop_reason: null, usage: wireUsage({ ...first, output: 1 }) }
  return {
    opening: [{ type: "message_start", message: opened }, { type: "ping" }],
    head: [...of("compaction", "thinking").flat(), ...text.slice(0, 2)],
    rest: text.slice(2),
    calls: of("tool_use"),
    closing: [
      { type: "message_delta", delta: { stop_reason: message.stop_reason, stop_sequence: null }, usage: message.usage },
      { type: "message_stop" }
    ]
  }
}

const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }

const failure = () => ({ events: [{ type: "error", error: { type: "overloaded_error", message: "Overloaded" } }] })

export const anthropicDialect = (options: AnthropicOptions): Dialect<Body> => {
  const count = counter(options)
  const cache = promptCache(options.now)
  const { summary = (view) => `The ${view.messages.length} earlier messages, in brief.` } = options

  const read: Dialect<Body>["read"] = (request, replayed) => {
    const { body } = request
    const take = (located: ReadonlyArray<Located>) => {
      const verified = verifyThinking(request, located, { bound: options.bindThinking ?? true, replayed })
      return { ...verified, pieces: piecesOf(count, body, verified.kept) }
    }
    const bill = (pieces: ReadonlyArray<Position>, output: number): Usage => ({
      input: total(pieces),
      output,
      ...cache(body.model, pieces)
    })
    const located = checkRequest(request, options.minimumTrigger ?? 50_000)
    checkCacheMarks(body)
    const sent = take(located)
    const view = viewOf(body, sent.kept, total(sent.pieces))
    const edit = compactEdit(body)
    const compacts = edit !== undefined && view.tokens > (edit.trigger?.value ?? 150_000)
    const paused = compacts && edit.pause_after_compaction === true

    const opened = () => ({
      id: nextId("msg"),
      type: "message",
      role: "assistant",
      model: body.model,
      stop_sequence: null
    })

    const answer = (reply: Reply) => {
      const block = compacts ? { type: "compaction", content: summary(view) } : undefined
      const added: Array<Located> = block ? [{ role: "assistant", path: "", block }] : []
      const seen = block ? take(block.content ? added : [...sent.kept, ...added]) : sent
      const iterations = [
        ...(block ? [{ type: "compaction", usage: bill(sent.pieces, count(block.content ?? "")) }] : []),
        ...(paused ? [] : [{ type: "message", usage: bill(seen.pieces, replyTokens(count, reply)) }])
      ]
      // The top-level figures leave out the compaction.
      const usage = paused ? NO_USAGE : iterations.at(-1)!.usage
      const content = [
        ...(block ? [block] : []),
        ...(reply.reasoning === undefined ? [] : [sign(seen.place, reply.reasoning)]),
        ...replyBlocks(body, reply)
      ]
      const natural = paused ? "compaction" : content.at(-1)?.type === "tool_use" ? "tool_use" : "end_turn"
      const dropped = sent.dropped.map((path) => ({
        type: "thinking_dropped",
        reason: "prefix_binding_mismatch",
        path
      }))
      const json = {
        ...opened(),
        content,
        stop_reason: reply.finish ? STOP_REASONS[reply.finish] : natural,
        usage: {
          ...wireUsage(usage),
          ...(edit && { iterations: iterations.map(({ type, usage }) => wireIteration(type, usage)) })
        },
        ...(edit && { context_management: { applied_edits: [] } }),
        ...(hasBeta(request, BINDING_BETA) && { input_transformations: dropped })
      }
      return {
        json,
        usage,
        compaction: block,
        events: () => eventsOf(json, iterations[0]!.usage),
        failure
      }
    }

    /** The script's `finish` stands for a summary that did not end well, which leaves no block. */
    const answerOnDemand = ({ finish }: Reply) => {
      const text = finish ? null : summary(view)
      const block = text ? signBlock(text) : undefined
      const usage = bill(sent.pieces, count(text ?? ""))
      const json = {
        ...opened(),
        content: block ? [block] : [],
        stop_reason: block ? "compaction" : finish ? STOP_REASONS[finish] : "end_turn",
        usage: { ...wireUsage(NO_USAGE), iterations: [wireIteration("compaction", usage)] }
      }
      return { json, usage, compaction: block, events: () => eventsOf(json, NO_USAGE), failure }
    }
    const overflow = overflowOf(options, view.tokens, body.max_tokens)
    return { view, overflow, unscripted: paused, answer: body.compaction ? answerOnDemand : answer }
  }

  return {
    base: "",
    paths: ["/v1/messages"],
    keyHeader: "x-api-key",
    errorBody: (status, { message }) => ({
      type: "error",
      error: { type: ERROR_TYPES[status] ?? "invalid_request_error", message },
      request_id: nextId("req")
    }),
    frame: (event) => namedFrame(event as Json),
    read
  }
}

/** Starts a server for Anthropic's Messages API. */
export const anthropicServer = (options: AnthropicOptions = {}) => serve(anthropicDialect(options), options)
