/** Anthropic's own compaction, through the stock client. */
import type * as LanguageModel from "@effect/ai/LanguageModel"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type { ModelApiError } from "../internal/base/errors.js"
import { isJson, type Json, objectOf, objectsOf } from "../internal/base/json.js"
import * as Options from "../internal/base/options.js"
import { withoutThinking } from "../internal/providers/reasoning.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import {
  compactRequest,
  editCompacted,
  editMessage,
  eventEditor,
  isSigned,
  leadingBlock,
  pieceOf,
  sinceBlock,
  withHanded
} from "./anthropicWire.js"
import { piecesOf } from "./requestParts.js"
import { nativeStrategy } from "./onDemandStrategy.js"
import { makeTransform, type TransformClient } from "./httpTransform.js"

export interface TransformOptions {
  /**
   * With `"server"`, the default, Anthropic compacts while it responds. With `"onDemand"` it does so only when the
   * `onDemand` strategy asks, and the other options do not apply.
   */
  readonly mode?: "server" | "onDemand" | undefined
  /** The input tokens above which Anthropic compacts: at least 50,000, and by default its own 150,000. */
  readonly threshold?: number | undefined
  /** Replaces Anthropic's prompt for the summary. */
  readonly instructions?: string | undefined
  /**
   * Ends the response after the block, with the finish reason `pause`. Call again with an empty prompt to resume, or
   * with messages that must follow the summary word for word. A request for an object, or one that forces a
   * tool, is not paused.
   */
  readonly pauseAfterCompaction?: boolean | undefined
}

const OWNER = "AnthropicCompaction.transformClient"
const BETA_HEADER = "anthropic-beta"
const THRESHOLD_BETA = "compact-2026-01-12"
const ON_DEMAND_BETA = "compact-2026-09-04"
const EDIT = "compact_20260112"

const withBeta = (request: HttpClientRequest.HttpClientRequest, beta: string): HttpClientRequest.HttpClientRequest => {
  const betas = (request.headers[BETA_HEADER] ?? "").split(",").map((each) => each.trim())
  return HttpClientRequest.setHeader(request, BETA_HEADER, [...new Set([...betas, beta])].filter(Boolean).join())
}

/** Effect 3's client asks for an object by forcing a tool. Effect 4's sets an output format, if the model takes one. */
const mustAnswer = (body: Json): boolean =>
  objectOf(body.tool_choice).type === "tool" || isJson(objectOf(body.output_config).format)

/** A compaction edit that the request already has wins, since it was set for this very call. */
const withEdit = (body: Json, { instructions, pauseAfterCompaction, threshold }: TransformOptions): Json => {
  const management = objectOf(body.context_management)
  const edits = objectsOf(management.edits)
  if (edits.some(({ type }) => type === EDIT)) return body
  const edit = {
    type: EDIT,
    trigger: threshold && { type: "input_tokens", value: threshold },
    instructions,
    pause_after_compaction: mustAnswer(body) ? undefined : pauseAfterCompaction
  }
  return { ...body, context_management: { ...management, edits: [...edits, edit] } }
}

/**
 * Makes an `AnthropicClient` ask for compaction and carry its blocks both ways. A block that `Compaction.chat` or
 * `History.append` has stored is a boundary: from before it Anthropic gets only the system prompt, and the pins, which
 * are sent after it. The stored history stays whole, and other providers get all of it.
 *
 * @example
 * ```ts
 * import { AnthropicClient } from "@effect/ai-anthropic"
 * import { AnthropicCompaction } from "effect-compaction/anthropic"
 *
 * const client = AnthropicClient.layer({
 *   transformClient: AnthropicCompaction.transformClient({ threshold: 100_000 })
 * })
 * ```
 */
export const transformClient = (options: TransformOptions = {}): TransformClient => {
  Options.checkOptions(OWNER, options, {
    mode: Options.rule('"server" or "onDemand"', (mode) => mode === "server" || mode === "onDemand"),
    threshold: Options.integer(50_000),
    instructions: Options.text,
    pauseAfterCompaction: Options.boolean
  })
  const { mode = "server", ...ofServer } = options
  const fitsMode = Options.rule("left out in onDemand mode", (value) => mode === "server" || value === undefined)
  for (const [name, value] of Object.entries(ofServer)) Options.check(OWNER, name, value, fitsMode)
  return makeTransform({
    provider: "anthropic",
    endpoint: "/v1/messages",
    piecesOf: (body) => piecesOf(objectsOf(body.messages), pieceOf),
    rewrite: ({ body, compact, handed, request }) => {
      const messages = sinceBlock(withHanded(objectsOf(body.messages), handed))
      const events = () => eventEditor(handed.bill)
      if (compact !== undefined) {
        const asked = compactRequest(body, messages, compact.instructions)
        return { request: withBeta(request, ON_DEMAND_BETA), body: asked, response: editCompacted, events }
      }
      // Anthropic accepts an unsigned block only in a request that sets a threshold, and a signed one only without.
      const block = leadingBlock(messages)
      const hasThreshold = block === undefined ? mode === "server" : !isSigned(block)
      return {
        request: hasThreshold ? withBeta(request, THRESHOLD_BETA) : block ? withBeta(request, ON_DEMAND_BETA) : request,
        body: { ...(hasThreshold ? withEdit(body, options) : body), messages },
        response: (message) => editMessage(message, handed.bill),
        events
      }
    }
  })
}

export interface OnDemandOptions {
  /** Replaces Anthropic's prompt for the summary. The focus of a manual compaction is added to it. */
  readonly instructions?: string | undefined
}

const MAX_INSTRUCTION_CHARS = 16_384

/** Any instructions replace Anthropic's own, so a focus cannot be sent alone. */
const SUMMARY_PROMPT =
  "Summarise this conversation for an assistant that will carry it on with nothing else to go by. Keep what the user " +
  "asked for and ruled out, what was done and found, exact names and values, and what is still open. Write only the " +
  "summary."

/**
 * Asks Anthropic for a signed summary of the conversation, on the conversation's model, whose client needs
 * `transformClient`. The block is stored as a boundary and no message is removed. A new user message, or a call with
 * its result, stays after the boundary. Without `whenOver` it runs above 0.85 of the window.
 *
 * @example
 * ```ts
 * import { Budget, Strategy } from "effect-compaction"
 * import { AnthropicCompaction } from "effect-compaction/anthropic"
 *
 * const strategy = AnthropicCompaction.onDemand().pipe(
 *   Strategy.orElse(Strategy.slidingWindow()),
 *   Strategy.whenOver(Budget.tokens(100_000))
 * )
 * ```
 */
export const onDemand = (options: OnDemandOptions = {}): Strategy<ModelApiError, LanguageModel.LanguageModel> => {
  const isShort = (value: unknown): boolean =>
    Options.text.accepts(value) && (value as string).length <= MAX_INSTRUCTION_CHARS
  Options.checkOptions("AnthropicCompaction.onDemand", options, {
    instructions: Options.rule(`text of 1 to ${MAX_INSTRUCTION_CHARS} characters`, isShort)
  })
  return nativeStrategy({
    name: "anthropic.onDemand",
    provider: "anthropic",
    needsTransform:
      "AnthropicCompaction.onDemand needs an Anthropic model whose client has AnthropicCompaction.transformClient",
    instructions: options.instructions,
    defaultInstructions: SUMMARY_PROMPT,
    // The call has no tools, and a thinking signature covers those of its request.
    input: (head) => withoutThinking(head)
  })
}
