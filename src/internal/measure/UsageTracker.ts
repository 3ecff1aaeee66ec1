import { reference } from "#compat"
import { UsageLimitError } from "../base/errors.js"
import * as Options from "../base/options.js"
import type { CallTokens } from "../providers/prices.js"

/** Totals of a run's model calls, summaries and sub-agents included. */
export interface RunUsage extends CallTokens {
  readonly requests: number
  /** In dollars at list prices, for the calls to models that the registry has prices for. Undefined if there were none. */
  readonly price: number | undefined
}

/** A model call that would pass one of these fails with `UsageLimitError` before it is made. */
export interface RunLimits {
  readonly maxRequests?: number | undefined
  readonly maxTotalTokens?: number | undefined
}

export const checkLimits = (owner: string, limits: RunLimits | undefined): void =>
  Options.checkOptions(owner, limits, { maxRequests: Options.integer(1), maxTotalTokens: Options.integer(1) })

export const NO_USAGE: RunUsage = {
  requests: 0,
  inputTokens: 0,
  outputTokens: 0,
  cachedTokens: 0,
  cacheWriteTokens: 0,
  price: undefined
}

/** The running totals of one chat or one scope. */
export interface UsageTracker {
  readonly limits: RunLimits
  usage: RunUsage
}

export const makeUsageTracker = (limits: RunLimits = {}): UsageTracker => ({ limits, usage: NO_USAGE })

/** The trackers of the open scopes, innermost first. */
export const Scopes = reference<ReadonlyArray<UsageTracker>>("effect-compaction/RunUsage", () => [])

/** Counts one request in each tracker, unless a limit forbids it. `reserved` requests must be left over. */
export const startRequest = (trackers: ReadonlyArray<UsageTracker>, reserved: number): UsageLimitError | undefined => {
  for (const { limits, usage } of trackers) {
    const { maxRequests = Infinity, maxTotalTokens = Infinity } = limits
    const tokens = usage.inputTokens + usage.outputTokens
    if (usage.requests + reserved >= maxRequests) {
      return new UsageLimitError({ limit: "maxRequests", allowed: maxRequests, used: usage.requests })
    }
    if (tokens >= maxTotalTokens) {
      return new UsageLimitError({ limit: "maxTotalTokens", allowed: maxTotalTokens, used: tokens })
    }
  }
  for (const tracker of trackers) tracker.usage = { ...tracker.usage, requests: tracker.usage.requests + 1 }
  return undefined
}

export const addCall = (trackers: ReadonlyArray<UsageTracker>, call: Omit<RunUsage, "requests">): void => {
  for (const tracker of trackers) {
    const { usage } = tracker
    tracker.usage = {
      requests: usage.requests,
      inputTokens: usage.inputTokens + call.inputTokens,
      outputTokens: usage.outputTokens + call.outputTokens,
      cachedTokens: usage.cachedTokens + call.cachedTokens,
      cacheWriteTokens: usage.cacheWriteTokens + call.cacheWriteTokens,
      price: call.price === undefined ? usage.price : (usage.price ?? 0) + call.price
    }
  }
}
