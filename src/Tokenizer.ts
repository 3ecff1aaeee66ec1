/** How text is counted. The default is a fast estimator; `effect-compaction/tiktoken` has an exact counter. */
import * as AiTokenizer from "@effect/ai/Tokenizer"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { useContext, withContext } from "#compat"
import { memo } from "./internal/base/memo.js"
import * as Options from "./internal/base/options.js"
import type { Count } from "./internal/measure/counter.js"
import { estimateTokens } from "./internal/measure/estimator/estimateTokens.js"
import { inLinearTime } from "./internal/measure/countInPieces.js"
import { type Service, Tokenizer } from "./internal/measure/tokenizer.js"

export { type Service, Tokenizer }

/**
 * The default estimator, as a plain function.
 *
 * @example
 * ```ts
 * import { Tokenizer } from "effect-compaction"
 *
 * Tokenizer.estimate("How long is this?")
 * ```
 */
export const estimate: (text: string) => number = estimateTokens

const checked = (owner: string, tokens: number): number => {
  if (tokens >= 0 && tokens < Infinity) return tokens
  throw new RangeError(`${owner}: count must return a number ≥ 0, got ${String(tokens)}`)
}

// Counts are remembered by function, so a layer that is built again for each request still finds them.
const guarded = memo((count: Count): Count => inLinearTime((text) => checked("Tokenizer.layer", count(text))))

/**
 * Counts with any pure function.
 *
 * @example
 * ```ts
 * import { Tokenizer } from "effect-compaction"
 *
 * const byWords = Tokenizer.layer((text) => text.split(/\s+/).length)
 * ```
 */
export const layer = (count: (text: string) => number): Layer.Layer<never> => {
  Options.check("Tokenizer.layer", "count", count, Options.callable)
  return Layer.succeed(Tokenizer, { count: count === estimateTokens ? count : guarded(count) })
}

/** Text that has not been fetched yet is estimated, in proportion to the counts fetched so far. */
const fetching = memo((count: (text: string) => Effect.Effect<number>): Service => {
  let [fetched, estimated] = [1, 1]
  return {
    count: (text) => Math.ceil((estimateTokens(text) * fetched) / estimated),
    fetch: (text) =>
      Effect.map(count(text), (tokens) => {
        fetched += checked("Tokenizer.layerEffect", tokens)
        estimated += estimateTokens(text)
        return tokens
      })
  }
})

/**
 * Counts with an effect, such as a call to a server's tokenize endpoint. Each message is counted once, before a
 * strategy plans. Text that a strategy is still drafting is estimated, and counted when the edit is made.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Tokenizer } from "effect-compaction"
 *
 * const remote = Tokenizer.layerEffect((text) => Effect.promise(async () => text.split(/\s+/).length))
 * ```
 */
export const layerEffect = <R = never>(
  count: (text: string) => Effect.Effect<number, never, R>
): Layer.Layer<never, never, R> => {
  Options.check("Tokenizer.layerEffect", "count", count, Options.callable)
  const { count: estimate, fetch } = fetching(count as (text: string) => Effect.Effect<number>)
  return Layer.effect(
    Tokenizer,
    Effect.map(Effect.context<R>(), (services) => ({
      count: estimate,
      fetch: (text: string) => useContext((current) => withContext(fetch!(text), Context.merge(services, current)))
    }))
  )
}

const countWith = memo(
  (tokenizer: AiTokenizer.Service) =>
    (text: string): Effect.Effect<number> =>
      Effect.match(tokenizer.tokenize(text), {
        onSuccess: (tokens) => tokens.length,
        onFailure: () => estimateTokens(text)
      })
)

/**
 * Counts with `@effect/ai`'s own `Tokenizer`. Each text is passed as a user message, since the stock tokenizers count
 * system text and reasoning as nothing. A text on which it fails is estimated.
 *
 * @example
 * ```ts
 * import * as AnthropicTokenizer from "@effect/ai-anthropic/AnthropicTokenizer"
 * import { Layer } from "effect"
 * import { Tokenizer } from "effect-compaction"
 *
 * const claude = Layer.provide(Tokenizer.layerFromAi, AnthropicTokenizer.layer)
 * ```
 */
export const layerFromAi: Layer.Layer<never, never, AiTokenizer.Tokenizer> = Layer.effect(
  Tokenizer,
  Effect.map(AiTokenizer.Tokenizer, (tokenizer) => fetching(countWith(tokenizer)))
)
