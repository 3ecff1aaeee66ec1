import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Budget from "../Budget.js"
import { applyCut, type Cut, firstRequest, type Messages, tailStart } from "../Edit.js"
import { sumOf } from "../internal/base/collections.js"
import * as Options from "../internal/base/options.js"
import { tailRule, tokenLimitRule } from "../internal/measure/budgets.js"
import type { Counter } from "../internal/measure/counter.js"
import type { StrategyContext } from "../internal/strategy/context.js"
import { make } from "../internal/strategy/make.js"
import { RECEIPT_TOKENS } from "../internal/strategy/receipt.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import { nearlyFull } from "./defaultTrigger.js"
import { planCutWithNotes } from "./pastRequests.js"

export interface WindowOptions {
  /** The tail to keep. Default 40 messages, or everything when `fit` is given. */
  readonly keep?: Budget.Budget | undefined
  /** Shortens the tail until the whole request is within this many tokens, system prompt and tools included. */
  readonly fit?: Budget.Budget | undefined
  /** Whether the opening request stays, marked as past once its reply has gone. Default true. */
  readonly preserveFirstUserMessage?: boolean | undefined
  /** Whether to leave a note of how much went. Default false. */
  readonly receipts?: boolean | undefined
}

/** The cut at `start`, or a later one if that leaves more than `room` counted tokens. */
const cutWithin = (
  messages: Messages,
  start: number,
  keep: ReadonlySet<number>,
  room: number,
  counter: Counter
): Cut => {
  let from = room === Infinity ? start : Math.max(start, tailStart(messages, room, counter.message))
  // What stays ahead of the tail depends on where the tail starts, so go round until the two agree.
  for (;;) {
    const cut = planCutWithNotes(messages, from, keep)
    if (room === Infinity) return cut
    const ahead = sumOf([cut.system, cut.records, cut.pins, cut.requests].flat(), counter.message)
    const midSystem = sumOf(cut.tail, (message) => (message.role === "system" ? counter.message(message) : 0))
    if (ahead + counter.total(cut.tail) <= room) return cut
    const later = tailStart(messages, room - ahead - midSystem, counter.message)
    if (later <= from) return cut
    from = later
  }
}

/**
 * Drops the oldest steps, inside a long tool loop too. System messages, pins, a summary, the request that began the
 * tail's turn and the newest step stay. It is due over 0.85 of the window.
 *
 * @example
 * ```ts
 * import { Budget, Strategy } from "effect-compaction"
 *
 * Strategy.slidingWindow({ keep: Budget.fraction(0.4), receipts: true })
 * ```
 */
export const slidingWindow = (options: WindowOptions = {}): Strategy => {
  Options.checkOptions("Strategy.slidingWindow", options, {
    keep: tailRule,
    fit: tokenLimitRule,
    preserveFirstUserMessage: Options.boolean,
    receipts: Options.boolean
  })
  const { fit, keep = fit ? undefined : Budget.messages(40), preserveFirstUserMessage = true, receipts } = options

  return make(
    "slidingWindow",
    Effect.fnUntraced(function* (prompt: Prompt.Prompt, context: StrategyContext) {
      const messages = prompt.content
      const { meter } = context
      const size = Math.min(context.ceiling, fit ? meter.amountOf(fit) : Infinity)
      const fits = size === Infinity || meter.size(messages) <= size
      const room = fits ? Infinity : meter.roomIn(size) - (receipts ? RECEIPT_TOKENS : 0)
      const start = keep ? meter.tailStart(messages, keep) : 0
      const cut = cutWithin(messages, start, firstRequest(messages, preserveFirstUserMessage), room, meter.counter)
      if (cut.dropped.length === 0) return prompt
      return Prompt.fromMessages(applyCut(cut, receipts ? [yield* context.receipt(cut)] : []))
    }),
    { trigger: nearlyFull, onlyIfSmaller: true }
  )
}
