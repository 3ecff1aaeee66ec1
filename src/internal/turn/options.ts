import * as Options from "../base/options.js"
import { checkLimits, type RunLimits } from "../measure/UsageTracker.js"
import { type CacheOptions, cacheRule } from "../providers/request.js"
import { checkWarnings, type WarningOptions } from "./warnings.js"

export interface LayerOptions {
  /** Cache marks, for providers that need them. Default: on, for five minutes. */
  readonly cache?: CacheOptions | undefined
  /** Adds a trailing turn to the request as a limit nears. */
  readonly warnings?: WarningOptions | undefined
  /** How many times one request is compacted and sent again after an overflow. Default 4; 0 turns recovery off. */
  readonly overflowRetries?: number | undefined
}

export interface ChatOptions extends LayerOptions {
  /** Limits on this chat's own usage, summaries included. */
  readonly limits?: RunLimits | undefined
  /** False discards what a compaction covers, for an endless run with no archive. Default true. */
  readonly keepTranscript?: boolean | undefined
}

const LAYER_RULES = { cache: cacheRule, warnings: Options.object, overflowRetries: Options.integer(0) }

export const checkLayerOptions = (
  options: LayerOptions,
  owner = "Compaction.layer",
  more: Record<string, Options.Rule> = {}
): void => {
  Options.checkOptions(owner, options, { ...LAYER_RULES, ...more })
  if (options.warnings) checkWarnings(`${owner} warnings`, options.warnings)
}

export const checkChatOptions = (
  owner: string,
  options: ChatOptions,
  more: Record<string, Options.Rule> = {}
): void => {
  checkLayerOptions(options, owner, { limits: Options.object, keepTranscript: Options.boolean, ...more })
  checkLimits(`${owner} limits`, options.limits)
}
