import * as Options from "../../internal/base/options.js"
import * as Models from "../../internal/providers/prices.js"

/** The price of one token, in any unit. Costs come out in the same unit. */
export interface Prices {
  /** What a summariser reads. */
  readonly input: number
  /** The leading messages of a request that are identical to the previous request's. */
  readonly cacheRead: number
  /** The rest of a request. */
  readonly cacheWrite: number
  /** What a summariser writes. The recorded replies are the same under every strategy, and are not billed. */
  readonly output: number
}

/**
 * Prices as multiples of an input token's: 0.1 to read the cache, 1.25 to write it, and 5 for output.
 *
 * @example
 * ```ts
 * import { Eval } from "effect-compaction/testing"
 *
 * const noCache = { ...Eval.defaultPrices, cacheRead: 1, cacheWrite: 1 }
 * ```
 */
export const defaultPrices: Prices = { input: 1, cacheRead: 0.1, cacheWrite: 1.25, output: 5 }

/**
 * A model's list prices in dollars a token, or `undefined` if the registry has none. Where the price rises with the
 * size of a request, this is the lowest tier.
 *
 * @example
 * ```ts
 * import { Eval } from "effect-compaction/testing"
 *
 * Eval.pricesOf("claude-sonnet-4-5")?.input // 0.000003
 * ```
 */
export const pricesOf = (modelId: string): Prices | undefined => {
  const perMillion = Models.pricesOf(modelId)
  if (perMillion === undefined) return undefined
  const { cacheRead, cacheWrite, input, output } = perMillion
  return { input: input / 1e6, cacheRead: cacheRead / 1e6, cacheWrite: cacheWrite / 1e6, output: output / 1e6 }
}

const isPrice = (price: unknown): boolean => typeof price === "number" && price >= 0 && price < Infinity

/** @internal */
export const pricesRule = Options.rule(
  "a model that the registry has prices for, or input, cacheRead, cacheWrite and output as numbers ≥ 0",
  (value) =>
    typeof value === "string"
      ? pricesOf(value) !== undefined
      : Object.keys(defaultPrices).every((field) => isPrice((value as Record<string, unknown> | null)?.[field]))
)
