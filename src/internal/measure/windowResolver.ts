import { type Reference, reference } from "#compat"
import { memoByName } from "../base/memo.js"
import { windowOf } from "../providers/contextWindows.js"
import { firstPriceTierOf } from "../providers/prices.js"

export interface Service {
  /** The usable input of a model, or `undefined` if it is not known. */
  readonly lookup: (modelId: string) => number | undefined
}

/** A look-up in the registry takes longer than an idle turn, so each resolver remembers the latest ones. */
export const registryLookup = (): Service["lookup"] => memoByName(windowOf)

export const PriceTiers = reference("effect-compaction/PriceTiers", () => memoByName(firstPriceTierOf))

/**
 * The registry. It defaults to `@pydantic/genai-prices`, corrected to usable input, and works offline.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { ContextWindowResolver } from "effect-compaction"
 *
 * const window = Effect.map(ContextWindowResolver.ContextWindowResolver, ({ lookup }) => lookup("openai:gpt-5"))
 * ```
 */
export const ContextWindowResolver: Reference<Service> = reference("effect-compaction/ContextWindowResolver", () => ({
  lookup: registryLookup()
}))

export const FixedWindow = reference<number | undefined>(
  "effect-compaction/ContextWindowResolver/Fixed",
  () => undefined
)
export const NamedModel = reference<string | undefined>(
  "effect-compaction/ContextWindowResolver/Model",
  () => undefined
)
export const FallbackWindow = reference<number>("effect-compaction/ContextWindowResolver/Fallback", () => 200_000)
