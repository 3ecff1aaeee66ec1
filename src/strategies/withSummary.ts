import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type { Budget } from "../Budget.js"
import { kindOf, summaryIn, withRecord } from "../Edit.js"
import type { ModelApiError } from "../internal/base/errors.js"
import { withMark } from "../internal/history/marks.js"
import { tokenLimitRule } from "../internal/measure/budgets.js"
import { ceilingBeforeRecord, type StrategyContext } from "../internal/strategy/context.js"
import { decorator } from "../internal/strategy/decorator.js"
import { make } from "../internal/strategy/make.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import { SUMMARY_LABEL } from "../internal/summary/prompts.js"
import type { Summarizer } from "../internal/summary/service.js"
import { unrecorded } from "./auto/unrecordedSteps.js"

export interface WithSummaryOptions {
  /** The most that the summary takes. The summariser is asked for well under this, and a longer summary is an error. */
  readonly size?: Budget | undefined
}

/**
 * Adds a summary of whatever a strategy removes, or updates the one that is there.
 *
 * @example
 * ```ts
 * import { Strategy } from "effect-compaction"
 *
 * Strategy.clearToolResults().pipe(Strategy.withSummary())
 * ```
 */
export const withSummary: {
  (options?: WithSummaryOptions): <E, R>(self: Strategy<E, R>) => Strategy<E | ModelApiError, R | Summarizer>
  <E, R>(self: Strategy<E, R>, options?: WithSummaryOptions): Strategy<E | ModelApiError, R | Summarizer>
} = decorator("Strategy.withSummary", { size: tokenLimitRule }, (self, { size }: WithSummaryOptions) =>
  make(
    self.name,
    Effect.fnUntraced(function* (prompt: Prompt.Prompt, context: StrategyContext) {
      const most = size ? context.meter.amountOf(size) : Infinity
      const after = yield* context.run(self, prompt.content, ceilingBeforeRecord(context, most))
      if (after === prompt.content) return prompt
      const { counter } = context.meter
      const earlier = summaryIn(prompt.content)
      const { recorded, steps } = unrecorded(prompt.content, after, earlier)
      const rest = after.filter((message) => kindOf(message) !== "summary")
      const saved = counter.total(prompt.content) - counter.total(rest)
      const maxTokens = Math.min(most, saved)
      if (steps.length === 0 || maxTokens <= counter.text(SUMMARY_LABEL)) return Prompt.fromMessages(after)
      const { message } = yield* context.summarize(steps, { earlier, maxTokens })
      return Prompt.fromMessages(withRecord(rest, withMark(message, { recorded })))
    }),
    { trigger: self, onlyIfSmaller: true }
  )
)
