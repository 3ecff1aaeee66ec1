import { reference } from "#compat"
import { UsageLimitError } from "../base/errors.js"
import * as Options from "../base/options.js"
import type { Reported } from "../compat/types.js"

/** Totals of a run's model calls, summaries included. `inputTokens` includes `cachedTokens`. */
export interface RunUsage {
  readonly requests: number
  readonly inputTokens: number
  readonly outputTokens: number
  readonly cachedTokens: number
}

/** A model call that would pass one of these fails with `UsageLimitError` before it is made. */
export interface RunLimits {
  readonly maxRequests?: number | undefined
  readonly maxTotalTokens?: number | undefined
}

export const checkLimits = (owner: string, limits: RunLimits | undefined): void =>
  Options.checkOptions(owner, limits, { maxRequests: Options.integer(1), maxTotalTokens: Options.integer(1) })

export const NO_USAGE: RunUsage = { requests: 0, inputTokens: 0, outputTokens: 0, cachedTokens: 0 }

/** The running totals of one chat or one scope. */
export interface Ledger {
  readonly limits: RunLimits
  usage: RunUsage
}

export const makeLedger = (limits: RunLimits = {}): Ledger => ({ limits, usage: NO_USAGE })

/** The ledgers of the open scopes, innermost first. */
export const Scopes = reference<ReadonlyArray<Ledger>>("effect-compaction/RunUsage", () => [])

/** Counts one request in each ledger, unless a limit forbids it. `reserved` requests must be left over. */
export const startRequest = (ledgers: ReadonlyArray<Ledger>, reserved: number): UsageLimitError | undefined => {
  for (const { limits, usage } of ledgers) {
    const { maxRequests = Infinity, maxTotalTokens = Infinity } = limits
    const tokens = usage.inputTokens + usage.outputTokens
    if (usage.requests + reserved >= maxRequests) {
      return new UsageLimitError({ limit: "maxRequests", allowed: maxRequests, used: usage.requests })
    }
    if (tokens >= maxTotalTokens) {
      return new UsageLimitError({ limit: "maxTotalTokens", allowed: maxTotalTokens, used: tokens })
    }
  }
  for (const ledger of ledgers) ledger.usage = { ...ledger.usage, requests: ledger.usage.requests + 1 }
  return undefined
}

export const recordTokens = (ledgers: ReadonlyArray<Ledger>, { cached = 0, input = 0, output = 0 }: Reported): void => {
  for (const ledger of ledgers) {
    const { cachedTokens, inputTokens, outputTokens, requests } = ledger.usage
    ledger.usage = {
      requests,
      inputTokens: inputTokens + input,
      outputTokens: outputTokens + output,
      cachedTokens: cachedTokens + cached
    }
  }
}
