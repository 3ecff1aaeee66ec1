import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Predicate from "effect/Predicate"
import type { Budget } from "../Budget.js"
import { type Messages, summaryIn } from "../Edit.js"
import type { CompactionError, ModelApiError } from "../internal/base/errors.js"
import * as Options from "../internal/base/options.js"
import { restoreSummary } from "../internal/history/restore.js"
import { inTokens, limitRule } from "../internal/measure/budgets.js"
import { labelOf } from "../internal/report/errorLabel.js"
import { enforce } from "../internal/strategy/enforce.js"
import type { Run } from "../internal/strategy/runState.js"
import {
  anyMustRun,
  type Apply,
  askTrigger,
  compose,
  type ErrorOf,
  isDue,
  overAny,
  type ServicesOf,
  type Strategy,
  strategyRule,
  withMustRun
} from "../internal/strategy/Strategy.js"
import { nearlyFull } from "./defaultTrigger.js"

type Some = Strategy<unknown, unknown>
type AllOf<All extends ReadonlyArray<Some>> = Strategy<ErrorOf<All[number]>, ServicesOf<All[number]>>

const strategiesRule = Options.listOf(strategyRule)
const withFallback = (run: Run): Run => ({ ...run, hasFallback: true })
const alreadyDecided = (run: Run): Run => ({ ...run, isDecided: true })

/**
 * Runs the tiers in order, cheapest first, and stops as soon as the history is at or under the target. It is due when
 * the history is over the target, and ignores the tiers' own triggers.
 *
 * @example
 * ```ts
 * import { Budget, Strategy } from "effect-compaction"
 *
 * Strategy.tiered([Strategy.clearToolResults(), Strategy.summarize()], { target: Budget.fraction(0.5) }).pipe(
 *   Strategy.whenOver(Budget.fraction(0.85))
 * )
 * ```
 */
export const tiered = <const Tiers extends ReadonlyArray<Some>>(
  tiers: Tiers,
  options: { readonly target: Budget }
): AllOf<Tiers> => {
  Options.check("Strategy.tiered", "tiers", tiers, strategiesRule)
  Options.checkOptions("Strategy.tiered", options, { target: Options.required(limitRule) })
  const { target } = options
  const apply = Effect.fnUntraced(function* (before: Messages, run: Run) {
    const isOver = (messages: Messages): boolean =>
      run.meter.exceeds(messages, target) || (run.ceiling < Infinity && run.meter.size(messages) > run.ceiling)
    const tokens = inTokens(target) ? run.meter.amountOf(target) : Infinity
    let messages = before
    for (const tier of tiers) {
      if (!isOver(messages)) break
      const paidFor = messages === before || summaryIn(messages) === summaryIn(before) ? undefined : summaryIn(messages)
      messages = yield* tier.apply(messages, { ...alreadyDecided(run), target: Math.min(run.target, tokens) })
      if (paidFor !== undefined) messages = yield* enforce("tiered", messages, restoreSummary(paidFor, messages))
    }
    run.findings.overTarget = isOver(messages)
    return messages
  })
  return compose("tiered", withMustRun(overAny([target]), anyMustRun(tiers)), apply) as AllOf<Tiers>
}

/**
 * Runs each strategy that is due, in order, measuring afresh for each. When the sequence is run by hand or by another
 * combinator, members' default triggers are waived; those set with `whenOver` or `when` still hold, unless
 * the history is over the target of `chat.compactNow` or over the provider's limit.
 *
 * @example
 * ```ts
 * import { Strategy } from "effect-compaction"
 *
 * Strategy.sequence([Strategy.clampOversized({ maxPartTokens: 50_000 }), Strategy.slidingWindow()])
 * ```
 */
export const sequence = <const All extends ReadonlyArray<Some>>(all: All): AllOf<All> => {
  Options.check("Strategy.sequence", "all", all, strategiesRule)
  const apply = Effect.fnUntraced(function* (before: Messages, run: Run) {
    let messages = before
    const fired: Array<Some> = []
    for (const member of all) {
      const forced = run.ceiling < Infinity && run.meter.size(messages) > run.ceiling
      const waived = run.cause !== "overflow" && run.isDecided && !member.trigger?.explicit
      const due = !forced && !waived && (yield* askTrigger(member, messages, run))
      if (due) fired.push(member)
      if (forced || waived || due) messages = yield* member.apply(messages, run)
    }
    run.findings.overTarget ||= fired.some(({ trigger }) => trigger?.isOver?.(messages, run.meter))
    return messages
  })
  return compose("sequence", withMustRun(undefined, anyMustRun(all)), apply) as AllOf<All>
}

const isModelApiError = (error: unknown): boolean => Predicate.isTagged(error, "ModelApiError")

/** Each strategy starts from the original history. The first keeps its triggers, or a `sequence` would always be due. */
const firstToSucceed =
  ([first, ...rest]: ReadonlyArray<Some>, on: (error: never) => boolean): Apply<unknown, unknown> =>
  (messages, run) =>
    Effect.catchIf(
      first!.apply(messages, rest.length > 0 ? withFallback(run) : run),
      (error) => rest.length > 0 && on(error as never),
      (error) => {
        run.findings.errors.push(labelOf(error))
        return firstToSucceed(rest, on)(messages, alreadyDecided(run))
      }
    )

/**
 * Runs `that` on the original history when this strategy fails with `ModelApiError`. Other errors, defects and
 * interruption pass through. It is due when this strategy is.
 *
 * @example
 * ```ts
 * import { Strategy } from "effect-compaction"
 *
 * Strategy.summarize().pipe(Strategy.orElse(Strategy.slidingWindow()))
 * ```
 */
export const orElse: {
  <E2, R2>(that: Strategy<E2, R2>): <E, R>(self: Strategy<E, R>) => Strategy<Exclude<E, ModelApiError> | E2, R | R2>
  <E, R, E2, R2>(self: Strategy<E, R>, that: Strategy<E2, R2>): Strategy<Exclude<E, ModelApiError> | E2, R | R2>
} = dual(2, (self: Some, that: Some): Some => {
  Options.check("Strategy.orElse", "self", self, strategyRule)
  Options.check("Strategy.orElse", "that", that, strategyRule)
  const { trigger } = self
  // A first choice that cannot even be set up has failed, and the second says whether it is due.
  const guarded = trigger && {
    ...trigger,
    fires: (messages: Messages, run: Run) =>
      Effect.catchIf(trigger.fires(messages, withFallback(run)), isModelApiError, () => isDue(that, messages, run))
  }
  return compose(self.name, guarded, firstToSucceed([self, that], isModelApiError))
})

/**
 * Tries each strategy on the original history until one succeeds. `on` picks the errors to move on from, by default
 * `ModelApiError`. If all fail, the last error is the result. It is due over 0.85 of the window.
 *
 * @example
 * ```ts
 * import { Strategy, Summarizer } from "effect-compaction"
 *
 * Strategy.fallback([
 *   Strategy.summarize(),
 *   Strategy.summarize().pipe(Strategy.provide(Summarizer.layerExtractive)),
 *   Strategy.slidingWindow()
 * ])
 * ```
 */
export const fallback = <const Chain extends ReadonlyArray<Some>>(
  chain: Chain,
  options?: { readonly on?: ((error: ErrorOf<Chain[number]> | CompactionError) => boolean) | undefined }
): AllOf<Chain> => {
  Options.check("Strategy.fallback", "chain", chain, strategiesRule)
  Options.checkOptions("Strategy.fallback", options, { on: Options.callable })
  const apply = firstToSucceed(chain, options?.on ?? isModelApiError)
  const trigger = withMustRun(overAny([nearlyFull]), anyMustRun(chain))
  return compose("fallback", trigger, (messages, run) => apply(messages, alreadyDecided(run))) as AllOf<Chain>
}
