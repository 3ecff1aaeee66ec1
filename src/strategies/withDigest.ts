import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Budget from "../Budget.js"
import { keepOpening, kindOf } from "../Edit.js"
import { tokenLimitRule } from "../internal/measure/budgets.js"
import { ceilingBeforeRecord, type StrategyContext } from "../internal/strategy/context.js"
import { decorator } from "../internal/strategy/decorator.js"
import { make } from "../internal/strategy/make.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import { updateLog, withRecords } from "./auto/updateLog.js"

export interface DigestOptions {
  /** The most that the digest takes. Default 0.05 of the window. */
  readonly size?: Budget.Budget | undefined
}

/**
 * Adds a log of whatever a strategy removes, written without a model and carried from one compaction to the next: what
 * the user and the agent said, and a line for each call with its outcome, in order.
 * The history still ends no larger than it began.
 *
 * @example
 * ```ts
 * import { Budget, Strategy } from "effect-compaction"
 *
 * Strategy.slidingWindow().pipe(Strategy.withDigest({ size: Budget.tokens(4000) }))
 * ```
 */
export const withDigest: {
  (options?: DigestOptions): <E, R>(self: Strategy<E, R>) => Strategy<E, R>
  <E, R>(self: Strategy<E, R>, options?: DigestOptions): Strategy<E, R>
} = decorator(
  "Strategy.withDigest",
  { size: tokenLimitRule },
  (self, { size = Budget.fraction(0.05) }: DigestOptions) =>
    make(
      self.name,
      Effect.fnUntraced(function* (prompt: Prompt.Prompt, context: StrategyContext) {
        const after = yield* context.run(
          self,
          prompt.content,
          ceilingBeforeRecord(context, context.meter.amountOf(size))
        )
        if (after === prompt.content) return prompt
        const { counter } = context.meter
        const rest = after.filter((message) => kindOf(message) !== "digest")
        const room =
          Math.min(context.meter.roomIn(context.ceiling), counter.total(prompt.content)) - counter.total(rest)
        const records = yield* updateLog(
          prompt.content,
          rest,
          { share: Math.min(context.meter.amountOf(size), room) },
          context
        )
        const logs = records.filter((message) => kindOf(message) === "digest")
        const summaries = rest.filter((message) => kindOf(message) === "summary")
        return Prompt.fromMessages(keepOpening(prompt.content, withRecords(rest, [...summaries, ...logs])))
      }),
      { trigger: self, onlyIfSmaller: true }
    )
)
