import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type { Messages } from "../../Edit.js"
import type { CompactionError } from "../../internal/base/errors.js"
import * as Options from "../../internal/base/options.js"
import { charsOf } from "../../internal/history/historyFacts.js"
import { notesIn, withMark } from "../../internal/history/marks.js"
import { inTokens, limitRule } from "../../internal/measure/budgets.js"
import type { StrategyContext } from "../../internal/strategy/context.js"
import { make } from "../../internal/strategy/make.js"
import { compose, type Strategy } from "../../internal/strategy/Strategy.js"
import { sequence } from "../combinators.js"
import { slidingWindow } from "../slidingWindow.js"
import { whenOver } from "../triggers.js"
import { truncateNewest } from "../truncateNewest.js"
import { withDigest } from "../withDigest.js"
import { type AutoOptions, compact, hardCeilingOf } from "./compact.js"
import { keepToolsRule } from "./keptTools.js"
import { withPreviews } from "./offloadLargeResults.js"
import { isOverBudget, stampOf, triggerFor, wasJustCompacted } from "./trigger.js"

export type { AutoOptions }

const inTokenBudget = (options: AutoOptions): Strategy => {
  const { budget } = options
  /**
   * A second compaction straight after this one must change nothing. So the log is marked with the size that this one
   * left, and where there is no log to mark, it repeats until nothing changes.
   */
  const compactAndStamp = (before: Messages, context: StrategyContext): Effect.Effect<Messages, CompactionError> =>
    Effect.flatMap(compact(options, before, context), (after) => {
      if (charsOf(after) >= charsOf(before) && context.meter.size(after) >= context.meter.size(before))
        return Effect.succeed(before)
      const log = notesIn(after, "digest").at(-1)
      if (log === undefined) return compactAndStamp(after, context)
      return Effect.succeed(
        after.with(after.indexOf(log), withMark(log, { settled: stampOf(budget, after, context.meter) }))
      )
    })
  const edit = (prompt: Prompt.Prompt, context: StrategyContext) =>
    context.target === undefined && wasJustCompacted(budget, prompt.content, context.meter)
      ? Effect.succeed(prompt)
      : Effect.map(compactAndStamp(prompt.content, context), Prompt.fromMessages)
  return compose("auto", triggerFor(budget), make("auto", edit, { onlyIfSmaller: true }).apply)
}

/**
 * The recommended strategy. It edits rarely and in bulk, which spares the provider's cache. Each time it keeps the
 * newest steps and the likeliest of the older ones (`distill`), and appends what went to a log (`withDigest`). When the
 * log outgrows its share it is shortened, and a `Summarizer`, if there is one and it works, reads it first. A step too
 * large to send is cut (`truncateNewest`). The result fits the budget, or it fails with `ContextOverflowError`. If the
 * request has the recall tools, a new result of over 20,000 tokens is sent as a preview (`offload`).
 *
 * @example
 * ```ts
 * import { Budget, Strategy } from "effect-compaction"
 *
 * Strategy.auto({ budget: Budget.tokens(64_000) })
 * ```
 */
export const auto = (options: AutoOptions = {}): Strategy => {
  Options.checkOptions("Strategy.auto", options, {
    budget: limitRule,
    keepTools: keepToolsRule,
    summarize: Options.boolean
  })
  const { budget } = options
  if (budget === undefined || inTokens(budget)) return withPreviews(inTokenBudget(options), options)
  // A limit in bytes or messages comes on top of the window, and is met by dropping the oldest steps.
  const keep = { ...budget, amount: Math.floor(budget.amount / 2) }
  const halve = slidingWindow({ keep, preserveFirstUserMessage: false }).pipe(withDigest(), whenOver(budget))
  const cut = budget.unit === "bytes" && keep.amount > 0 ? [truncateNewest({ max: keep }).pipe(whenOver(budget))] : []
  const all = sequence([halve, ...cut, inTokenBudget({ ...options, budget: undefined })])
  const inBoth = make(
    "auto",
    ({ content }, context) =>
      Effect.map(context.run(all, content, hardCeilingOf(context)), (after) => {
        if (context.meter.exceeds(after, budget)) context.reportOverTarget()
        return Prompt.fromMessages(after)
      }),
    { mustRun: (messages, meter) => meter.exceeds(messages, budget) || isOverBudget(undefined, messages, meter) }
  )
  return withPreviews(inBoth, { ...options, budget: undefined })
}
