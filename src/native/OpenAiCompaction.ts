/** OpenAI's own compaction on the Responses API, through the stock client. */
import type * as LanguageModel from "@effect/ai/LanguageModel"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type { ModelApiError } from "../internal/base/errors.js"
import { type Json, objectsOf } from "../internal/base/json.js"
import * as Options from "../internal/base/options.js"
import { kindOf } from "../internal/history/marks.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import { asResponse, editResponse, eventEditor, pieceOf, sinceItem, withHanded } from "./openAiWire.js"
import { piecesOf } from "./requestParts.js"
import { nativeStrategy } from "./onDemandStrategy.js"
import { makeTransform, type TransformClient } from "./httpTransform.js"

export type TransformOptions =
  | {
      /** OpenAI compacts while it responds. This is the default. */
      readonly mode?: "server" | undefined
      /** The tokens above which it does: at least 1,000, and by default its own choice. */
      readonly threshold?: number | undefined
    }
  | {
      /** OpenAI compacts only when the `stateless` strategy asks. */
      readonly mode: "stateless"
      readonly threshold?: undefined
    }

const OWNER = "OpenAiCompaction.transformClient"

/** A compaction entry that the request already has wins, since it was set for this very call. */
const withEntry = (body: Json, threshold: number | undefined): Json => {
  const entries = objectsOf(body.context_management)
  if (entries.some(({ type }) => type === "compaction")) return body
  return { ...body, context_management: [...entries, { type: "compaction", compact_threshold: threshold }] }
}

/**
 * Makes an `OpenAiClient` ask for compaction and carry its items both ways. An item that `Compaction.chat` or
 * `History.append` has stored is a boundary: from before it OpenAI gets only the system prompt, and the pins, which are
 * sent after it. The stored history stays whole, and other providers get all of it. In both modes Effect 3's client also
 * stops losing errors sent inside a stream, and encrypted reasoning that has no summary.
 *
 * @example
 * ```ts
 * import { OpenAiClient } from "@effect/ai-openai"
 * import { OpenAiCompaction } from "effect-compaction/openai"
 *
 * const client = OpenAiClient.layer({ transformClient: OpenAiCompaction.transformClient({ threshold: 100_000 }) })
 * ```
 */
export const transformClient = (options: TransformOptions = {}): TransformClient => {
  Options.checkOptions(OWNER, options, {
    mode: Options.rule('"server" or "stateless"', (mode) => mode === "server" || mode === "stateless"),
    threshold: Options.integer(1000)
  })
  const { mode = "server", threshold } = options
  const fitsMode = (value: unknown): boolean => mode === "server" || value === undefined
  Options.check(OWNER, "threshold", threshold, Options.rule("left to Strategy.whenOver in stateless mode", fitsMode))
  return makeTransform({
    provider: "openai",
    endpoint: "/responses",
    piecesOf: (body) => piecesOf(objectsOf(body.input), pieceOf),
    rewrite: ({ body, compact, handed, request }) => {
      const input = Array.isArray(body.input) ? sinceItem(withHanded(objectsOf(body.input), handed)) : body.input
      if (compact === undefined) {
        const asked = mode === "server" ? withEntry(body, threshold) : body
        return { request, body: { ...asked, input }, response: editResponse, events: eventEditor }
      }
      const { model, previous_response_id } = body
      const instructions = [body.instructions, compact.instructions].filter(Boolean).join("\n\n") || undefined
      return {
        request: HttpClientRequest.updateUrl(request, (url) => url.replace(/\/responses(?=\?|$)/, "$&/compact")),
        body: { model, input, instructions, previous_response_id },
        response: (compacted: Json) => asResponse(compacted, model),
        events: eventEditor
      }
    }
  })
}

export interface StatelessOptions {
  /** Sent as the compact call's `instructions`, followed by the focus of a manual compaction. */
  readonly instructions?: string | undefined
}

/**
 * Compacts with OpenAI's `POST /responses/compact`, on the conversation's model, whose client needs `transformClient`.
 * Its output, which repeats the user's messages, is stored as a boundary and sent back as it came. No message is
 * removed. A new user message, or a call with its result, stays after the boundary. Without `whenOver` it runs above
 * 0.85 of the window.
 *
 * @example
 * ```ts
 * import { Budget, Strategy } from "effect-compaction"
 * import { OpenAiCompaction } from "effect-compaction/openai"
 *
 * const strategy = OpenAiCompaction.stateless().pipe(
 *   Strategy.orElse(Strategy.slidingWindow()),
 *   Strategy.whenOver(Budget.tokens(100_000))
 * )
 * ```
 */
export const stateless = (options: StatelessOptions = {}): Strategy<ModelApiError, LanguageModel.LanguageModel> => {
  Options.checkOptions("OpenAiCompaction.stateless", options, { instructions: Options.text })
  return nativeStrategy({
    name: "openai.stateless",
    provider: "openai",
    needsTransform:
      "OpenAiCompaction.stateless needs an OpenAI model whose client has OpenAiCompaction.transformClient",
    instructions: options.instructions,
    // Pins are sent after the item. As the user's messages they would come back beside it too, once more each time.
    input: (head) => head.filter((message) => kindOf(message) !== "pin")
  })
}
