import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type CompactionError, GuaranteeError } from "../base/errors.js"
import * as Options from "../base/options.js"
import { charsOf } from "../history/historyFacts.js"
import type { Messages } from "../history/parts.js"
import { type Budget, limitRule } from "../measure/budgets.js"
import type { Meter } from "../measure/Meter.js"
import { withAccounting } from "../summary/callAccounting.js"
import { Summarizer } from "../summary/service.js"
import { type StrategyContext, strategyContextOf } from "./context.js"
import { enforce, isLarger } from "./enforce.js"
import type { Run } from "./runState.js"
import { compose, isStrategy, overAny, sizeTrigger, type Strategy, type Trigger, withMustRun } from "./Strategy.js"

export interface MakeOptions<E = never, R = never> {
  /**
   * When the strategy is due, unless `whenOver` or `when` says otherwise: over a budget, when a test on size holds, or
   * when another strategy is. The default is on every request.
   */
  readonly trigger?: Budget | ((messages: Messages, meter: Meter) => boolean) | Strategy<E, R> | undefined
  /** Whether a history is over a limit that the strategy promises to hold. `background` then waits for the result. */
  readonly mustRun?: ((messages: Messages, meter: Meter) => boolean) | undefined
  /** Whether to discard a result that is larger than the history was. Default false. */
  readonly onlyIfSmaller?: boolean | undefined
}

const triggerRule = Options.rule(
  "a Budget, a function or a Strategy",
  (value) => limitRule.accepts(value) || typeof value === "function" || isStrategy(value)
)

const triggerOf = <E, R>({ trigger }: MakeOptions<E, R>): Trigger<E, R> | undefined => {
  if (trigger === undefined) return undefined
  if (typeof trigger === "function") return sizeTrigger(trigger)
  return "trigger" in trigger ? trigger.trigger : overAny([trigger])
}

/** A summariser that a user made by hand is counted, limited and traced like those of our layers. */
const withAccountedSummarizer = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.flatMap(Effect.serviceOption(Summarizer), (found) =>
    Option.isNone(found) ? self : Effect.provideService(self, Summarizer, withAccounting(found.value))
  )

/**
 * Makes a strategy; the built-in ones are made with it too. `edit` returns the prompt that it was given when it has
 * nothing to do. System messages and pins that it removes are put back; if it breaks any other guarantee, the
 * compaction fails with a `GuaranteeError` that names it.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Budget, Edit, Strategy } from "effect-compaction"
 *
 * const halve = Strategy.make(
 *   "halve",
 *   ({ content }, { meter, target }) => {
 *     const room = (target ?? meter.size(content)) / 2
 *     const cut = Edit.planCut(content, Edit.tailStart(content, room, meter.counter.message))
 *     return Effect.succeed(Prompt.fromMessages(Edit.applyCut(cut)))
 *   },
 *   { trigger: Budget.fraction(0.9) }
 * )
 * ```
 */
export const make = <E = never, R = never, E2 = never, R2 = never>(
  name: string,
  edit: (prompt: Prompt.Prompt, context: StrategyContext) => Effect.Effect<Prompt.Prompt, E, R>,
  options: MakeOptions<E2, R2> = {}
): Strategy<Exclude<E | E2, CompactionError>, R | R2> => {
  Options.check("Strategy.make", "name", name, Options.text)
  Options.check("Strategy.make", "edit", edit, Options.callable)
  Options.checkOptions("Strategy.make", options, {
    trigger: triggerRule,
    mustRun: Options.callable,
    onlyIfSmaller: Options.boolean
  })

  const apply = Effect.fnUntraced(function* (before: Messages, run: Run) {
    const { counter, request } = run.meter
    // A strategy that runs on every request may need no counts, and an anchor spares counting what it covers.
    if (counter.isEffectful || run.isDecided || run.findings.triggered) yield* counter.load(before, request.tools)
    // A copy, so that a strategy that edits its array in place harms nobody's history.
    const edited = yield* withAccountedSummarizer(
      edit(Prompt.fromMessages(before.slice()), strategyContextOf(name, run))
    )
    if (!Prompt.isPrompt(edited)) {
      return yield* new GuaranteeError({ strategy: name, guarantee: "it did not return a Prompt" })
    }
    const after = yield* enforce(name, before, edited.content)
    if (after === before) return before
    const added = (yield* counter.load(after)) - (yield* counter.load(before))
    return options.onlyIfSmaller && isLarger(added, () => charsOf(before) - charsOf(after)) ? before : after
  })
  const trigger = withMustRun(triggerOf(options), options.mustRun)
  return compose<E | E2, R | R2>(name, trigger, apply) as Strategy<Exclude<E | E2, CompactionError>, R | R2>
}
