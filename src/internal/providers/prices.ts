import type { ModelInfo, ModelPrice } from "@pydantic/genai-prices"
import { memoByName } from "../base/memo.js"
import { parseModelId } from "./modelId.js"
import { entriesOf } from "./registry.js"

/** Dollars per million tokens. */
export interface Prices {
  readonly input: number
  readonly cacheRead: number
  readonly cacheWrite: number
  readonly output: number
}

const baseRate = (rate: ModelPrice[string]): number | undefined => (typeof rate === "object" ? rate.base : rate)

/** The newest list price and, where it varies through the day, the peak one. The clock plays no part. */
const listPrice = ({ prices }: ModelInfo): ModelPrice => {
  if (!Array.isArray(prices)) return prices
  const newest = prices.findLastIndex(({ constraint }) => constraint?.type !== "time_of_date")
  const input = (price: ModelPrice): number => baseRate(price.input_mtok) ?? 0
  return prices
    .slice(Math.max(newest, 0))
    .reduce<ModelPrice>((peak, entry) => (input(entry.prices) >= input(peak) ? entry.prices : peak), {})
}

/** The rates of the host that the id names, or else of the maker. The registry lists a free model with none at all. */
const ratesOf = (modelId: string): ModelPrice | undefined =>
  entriesOf(parseModelId(modelId))
    .map(listPrice)
    .find((rates) => Object.keys(rates).length === 0 || rates.input_mtok !== undefined)

/** The prices for a request of this size. A tier applies to the whole request. A missing cache price is the input's. */
const pricesAt = (rates: ModelPrice, inputTokens: number, cachesForAnHour = false): Prices => {
  const at = (rate: ModelPrice[string]): number | undefined =>
    typeof rate === "object" ? (rate.tiers.findLast(({ start }) => inputTokens > start)?.price ?? rate.base) : rate
  const input = at(rates.input_mtok) ?? 0
  return {
    input,
    cacheRead: at(rates.cache_read_mtok) ?? input,
    cacheWrite: (cachesForAnHour ? at(rates.cache_write_1h_mtok) : undefined) ?? at(rates.cache_write_mtok) ?? input,
    output: at(rates.output_mtok) ?? 0
  }
}

/** The prices of the base tier. */
export const pricesOf = (modelId: string): Prices | undefined => {
  const rates = ratesOf(modelId)
  return rates && pricesAt(rates, 0)
}

/** The tokens of model calls. */
export interface CallTokens {
  /** Cache reads and writes included. */
  readonly inputTokens: number
  readonly outputTokens: number
  /** Read from the provider's cache. */
  readonly cachedTokens: number
  /** Written to the provider's cache, where it says so. */
  readonly cacheWriteTokens: number
}

/** Gives the price of a call in dollars. A look-up takes longer than an idle turn, so the latest ones are remembered. */
export const priceList = () => {
  const ratesFor = memoByName(ratesOf)
  return (modelId: string, tokens: CallTokens, cachesForAnHour?: boolean): number | undefined => {
    const rates = ratesFor(modelId)
    if (rates === undefined) return undefined
    const { cachedTokens, cacheWriteTokens, inputTokens, outputTokens } = tokens
    const { cacheRead, cacheWrite, input, output } = pricesAt(rates, inputTokens, cachesForAnHour)
    const uncached = Math.max(0, inputTokens - cachedTokens - cacheWriteTokens)
    return (input * uncached + cacheRead * cachedTokens + cacheWrite * cacheWriteTokens + output * outputTokens) / 1e6
  }
}

/** The size of a request from which its input costs more, if the price has tiers. */
export const firstPriceTierOf = (modelId: string): number | undefined => {
  const starts = entriesOf(parseModelId(modelId)).flatMap((entry) => {
    const rate = listPrice(entry).input_mtok
    return typeof rate === "object" ? rate.tiers.map(({ start }) => start) : []
  })
  return starts.length === 0 ? undefined : Math.min(...starts)
}
