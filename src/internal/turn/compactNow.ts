/** A compaction that a host or a model asks for: how far it goes, and whether it is worth making. */
import * as Effect from "effect/Effect"
import * as Options from "../base/options.js"
import { systemIn } from "../history/historyFacts.js"
import { isRecord } from "../history/marks.js"
import type { Messages } from "../history/parts.js"
import { type Budget, inTokens, limitRule } from "../measure/budgets.js"
import type { Meter } from "../measure/Meter.js"
import { type Strategy, strategyRule } from "../strategy/Strategy.js"

export interface CompactNowOptions<E = never, R = never> {
  /** What every summariser must not lose. */
  readonly focus?: string | undefined
  /** Runs in place of the chat's own strategy, this once. */
  readonly strategy?: Strategy<E, R> | undefined
  /** The size to aim for. Default: a third of the current size. */
  readonly target?: Budget | undefined
}

export const checkCompactNowOptions = (options: CompactNowOptions<unknown, unknown> | undefined): void =>
  Options.checkOptions("chat.compactNow", options, { focus: Options.string, strategy: strategyRule, target: limitRule })

const DEFAULT_SHARE = 1 / 3
/** However much of the request is fixed, the default leaves this share of the rest. */
const LEAST_SHARE = 1 / 6

/** A compaction costs the provider's cache and often a summary, so it must be able to remove this much. */
const LEAST_GAIN = { tokens: 4000, ofWindow: 0.1, ofRequest: 0.25 }

/** The size in tokens to bring the meter's history to. A target in messages or bytes stands for the tail that it holds. */
export const sizeToAimFor = Effect.fnUntraced(function* (meter: Meter, target: Budget | "default") {
  const { counter, origin, request } = meter
  yield* counter.load(origin, request.tools)
  const [size, fixed] = [meter.size(origin), meter.fixedTokens(origin)]
  if (target === "default") return Math.floor(Math.max(DEFAULT_SHARE * size, fixed + LEAST_SHARE * (size - fixed)))
  if (inTokens(target)) return meter.amountOf(target)
  const tail = origin.slice(meter.tailStart(origin, target)).filter(({ role }) => role !== "system")
  return Math.ceil(meter.sizeOf(counter.total([...systemIn(origin), ...tail])))
})

/** Whether enough of a context is neither fixed nor already a summary or a log. */
export const isWorthCompacting = Effect.fnUntraced(function* (meter: Meter, messages: Messages) {
  yield* meter.counter.load(messages, meter.request.tools)
  const size = meter.size(messages)
  const removable = meter.size(messages.filter((message) => !isRecord(message))) - meter.fixedTokens(messages)
  const { ofRequest, ofWindow, tokens } = LEAST_GAIN
  return removable >= Math.max(Math.min(tokens, ofWindow * meter.window.tokens), ofRequest * size)
})
