import { calcPrice, findProvider, type ModelInfo, type ModelPrice, type Provider } from "@pydantic/genai-prices"
import { memoByName } from "../base/memo.js"
import { type ModelId, parseModelId, splitSnapshot } from "./modelId.js"

export { familyOf, sameModel } from "./modelId.js"

/** Dollars per million tokens. */
export interface Prices {
  readonly input: number
  readonly cacheRead: number
  readonly cacheWrite: number
  readonly output: number
}

const findModel = (provider: Provider | undefined, ids: readonly string[]): ModelInfo | undefined => {
  if (provider === undefined) return undefined
  for (const id of ids) {
    try {
      // The registry offers no look-up but through a price calculation.
      const model = calcPrice({}, id, { providerId: provider.id })?.model
      if (model !== undefined) return model
    } catch {
      // An app can load its own data into the registry. An entry that cannot be read counts as missing.
    }
  }
  return undefined
}

/** What the registry holds for the host that the id names, and then for the maker. */
const entriesOf = ({ hosts, spellings, name }: ModelId): ModelInfo[] => {
  const named = hosts.map((providerId) => findProvider({ providerId }))
  // `vendor/model` is OpenRouter's spelling, unless the vendor is a host that knows the model.
  const openRouter = spellings.some((id) => id.includes("/")) ? [findProvider({ providerId: "openrouter" })] : []
  const hosted = [...named, ...openRouter].map((provider) => findModel(provider, spellings)).find(Boolean)
  const maker = findProvider({ modelId: name })
  // A fine-tune, `ft:base:owner:…`, has a price of its own and the window of its base.
  const tuned = hosts.includes("ft") ? findModel(maker, [`ft:${name}`]) : undefined
  const made = findModel(maker, [name, name.replace(/(?:-latest|-20\d\d-?\d\d-?\d\d)?(?::.*)?$/, "")])
  return [hosted, tuned, made].filter((entry) => entry !== undefined)
}

/** Hosts that serve a model at its full window, as many smaller ones do not. */
const RESELLERS = ["openrouter", "aws", "azure", "groq", "fireworks"]

/** For a model whose own entry is blank or missing: what its maker, or else resellers, state under another spelling. */
const otherWindows = (name: string): number[] => {
  const wanted = splitSnapshot(name)
  const windowsAt = (provider: Provider | undefined, anySnapshot: boolean): number[] =>
    (provider?.models ?? []).flatMap((entry) => {
      const { model, snapshot } = splitSnapshot(parseModelId(entry.id).name)
      return model === wanted.model && (anySnapshot || snapshot === wanted.snapshot) ? (entry.context_window ?? []) : []
    })
  const made = windowsAt(findProvider({ modelId: name }), name.endsWith("-latest"))
  return made.length > 0 ? made : RESELLERS.flatMap((providerId) => windowsAt(findProvider({ providerId }), false))
}

/** Limits on input that the registry overstates or leaves to a sibling's entry, by the maker's name for the model. The first match holds. */
const INPUT_LIMITS: ReadonlyArray<readonly [RegExp, number]> = [
  [/^gpt-5(?:\.\d+)?-chat/, 128_000],
  [/^gpt-5-pro/, 128_000], // It keeps 272,000 for output.
  [/^gpt-3\.?5-turbo-(?:instruct|0301|0613)/, 4_096],
  [/^gemini-.*tts/, 8_192],
  [/^gemini-2.*image/, 32_768],
  [/^gemini-.*image/, 65_536],
  [/^gemini-.*(?:live|audio|computer-use)/, 131_072]
]

/** Every general Gemini model since 1.5 takes this much, and the registry leaves several of them blank. */
const GEMINI = /^gemini-(?:1\.5|[2-9]|flash|pro-latest)/
const GEMINI_WINDOW = 1_048_576

/** From GPT-5 on, OpenAI's stated window includes a share that only output can use. */
const SHARES_WINDOW = /^gpt-[5-9]/
const OUTPUT_SHARE = 128_000

/** The input tokens that a model accepts, or undefined for an unknown model. Where sources disagree, the smallest. */
export const windowOf = (modelId: string): number | undefined => {
  const id = parseModelId(modelId)
  const { name } = id
  const windows = entriesOf(id).flatMap((entry) => entry.context_window ?? [])
  if (GEMINI.test(name)) windows.push(GEMINI_WINDOW)
  if (windows.length === 0) windows.push(...otherWindows(name))
  if (windows.length === 0) return undefined

  const stated = Math.min(...windows)
  const usable = SHARES_WINDOW.test(name) && stated > 2 * OUTPUT_SHARE ? stated - OUTPUT_SHARE : stated
  return Math.min(usable, INPUT_LIMITS.find(([pattern]) => pattern.test(name))?.[1] ?? Infinity)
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
