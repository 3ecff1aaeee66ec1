import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Summarizer } from "../../internal/summary/service.js"
import { namesIn, shownBy } from "./scoredText.js"

const SUMMARY_NAMES = 60
const SUMMARY_TOKENS = 1000

/**
 * Stands in for a model's summary: the 60 newest names of the user and assistant messages, billed as one call that
 * writes 1,000 tokens. It picks names as the scorer does, which errs in favour of strategies that summarise.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Strategy } from "effect-compaction"
 * import { Eval, TestHistory } from "effect-compaction/testing"
 *
 * const replay = Eval.replay(TestHistory.toolLoop(50), Strategy.summarize(), { budget: 4000 }).pipe(
 *   Effect.provide(Eval.layerStandIn)
 * )
 * ```
 */
export const layerStandIn: Layer.Layer<Summarizer> = Layer.succeed(Summarizer, {
  usesModel: true,
  window: Infinity,
  summarize: ({ messages, previous = "" }) =>
    Effect.sync(() => {
      const newest = new Set<string>()
      for (let at = messages.length - 1; at >= -1 && newest.size < SUMMARY_NAMES; at--) {
        const message = messages[at]
        if (message?.role === "system" || message?.role === "tool") continue
        for (const name of namesIn(message ? shownBy(message) : previous).reverse()) newest.add(name)
      }
      return { text: `Names: ${[...newest].slice(0, SUMMARY_NAMES).reverse().join(" ")}`, outputTokens: SUMMARY_TOKENS }
    })
})
