/**
 * Measures strategies on recorded runs. A replay shows what the model could have seen and what it would have cost. It
 * does not show whether the task would have succeeded.
 */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Options from "../internal/base/options.js"
import { counterOf } from "../internal/measure/counter.js"
import { isStrategy, type ServicesOf, type Strategy, strategyRule } from "../internal/strategy/Strategy.js"
import { Tokenizer } from "../Tokenizer.js"
import { checkProbes, checkProbesByRun, type Probe } from "./replay/probes.js"
import { recordingOf } from "./replay/recording.js"
import { REPLAY_RULES, runRule } from "./replay/argumentRules.js"
import { type Scores, total } from "./replay/scores.js"
import { actOf, promptOf, type Replay, type ReplayOptions, type Run, walk } from "./replay/replayRun.js"

export { type Answer, ask, type AskOptions, type Reading } from "./replay/askProbes.js"
export { type BaselineOptions, builtIns, fileKey, recipe, type RecipeOptions, trim } from "./replay/baselines.js"
export { defaultPrices, type Prices, pricesOf } from "./replay/prices.js"
export type { Probe } from "./replay/probes.js"
export { type Scores, total } from "./replay/scores.js"
export { layerStandIn } from "./replay/standInSummarizer.js"
export type { Replay, ReplayOptions, Request, Run } from "./replay/replayRun.js"

export interface CompareOptions extends Omit<ReplayOptions, "probes"> {
  /** Probes by the name of their run. A run with none has no `factsInView`. */
  readonly probes?: Readonly<Record<string, ReadonlyArray<Probe>>> | undefined
}

/** Strategies, by the names of their rows. */
export type Strategies = Readonly<Record<string, Strategy<unknown, unknown>>>

export interface Comparison<Name extends string = string> {
  readonly runs: ReadonlyArray<{
    readonly name: string
    /** The size of the whole recording. */
    readonly tokens: number
    readonly replays: Readonly<Record<Name, Replay>>
  }>
  /** Each strategy's scores, summed over the runs. */
  readonly totals: Readonly<Record<Name, Scores>>
}

type Compared<All extends Strategies> = Effect.Effect<Comparison<keyof All & string>, never, ServicesOf<All[keyof All]>>

const recordOf = ({ accepts, expected }: Options.Rule): Options.Rule =>
  Options.rule(
    `an object whose values are each ${expected}`,
    (value) => Options.object.accepts(value) && Object.values(value as object).every(accepts)
  )

/**
 * Walks a recorded run. Before each assistant message the strategy acts on the running history, that request is scored,
 * and the recorded messages are appended. The strategy sees only the past, and none of the recorded usage. Its `Clock`
 * reads the request's recorded time, or stands still in a run with no timestamps.
 *
 * It counts with the `Tokenizer` in context. Summaries come from the `Summarizer` in context, for which
 * `Eval.layerStandIn` needs no model. When the strategy fails or throws, the request is
 * scored with the history as it was and counted in `failures`.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Strategy } from "effect-compaction"
 * import { Eval, TestHistory } from "effect-compaction/testing"
 *
 * const replay = Eval.replay(TestHistory.toolLoop(40), Strategy.clearToolResults(), { budget: 4000 })
 * const { cost, namesLost, overBudget } = await Effect.runPromise(replay)
 * ```
 */
export const replay: {
  <E, R>(strategy: Strategy<E, R>, options: ReplayOptions): (self: Run) => Effect.Effect<Replay, never, R>
  <E, R>(self: Run, strategy: Strategy<E, R>, options: ReplayOptions): Effect.Effect<Replay, never, R>
} = dual(
  (args) => !isStrategy(args[0]),
  <E, R>(self: Run, strategy: Strategy<E, R>, options: ReplayOptions) => {
    Options.check("Eval.replay", "run", self, runRule)
    Options.check("Eval.replay", "strategy", strategy, strategyRule)
    Options.checkOptions("Eval.replay", options, REPLAY_RULES)
    checkProbes("Eval.replay", "probes", options.probes ?? [])
    return walk(self, actOf(strategy), options)
  }
)

/**
 * Replays each run under each strategy, one after another.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Strategy } from "effect-compaction"
 * import { Eval, TestHistory } from "effect-compaction/testing"
 *
 * const comparison = Eval.compare(
 *   { short: TestHistory.toolLoop(10), long: TestHistory.toolLoop(40) },
 *   { trim: Eval.trim({ budget: 4000 }), mine: Strategy.clearToolResults() },
 *   { budget: 4000, prices: "claude-sonnet-4-5" }
 * )
 * console.table((await Effect.runPromise(comparison)).totals)
 * ```
 */
export const compare: {
  <All extends Strategies>(
    strategies: All,
    options: CompareOptions
  ): (runs: Readonly<Record<string, Run>>) => Compared<All>
  <All extends Strategies>(runs: Readonly<Record<string, Run>>, strategies: All, options: CompareOptions): Compared<All>
} = dual(3, (runs: Readonly<Record<string, Run>>, strategies: Strategies, options: CompareOptions) => {
  Options.check("Eval.compare", "runs", runs, recordOf(runRule))
  Options.check("Eval.compare", "strategies", strategies, recordOf(strategyRule))
  Options.checkOptions("Eval.compare", options, REPLAY_RULES)
  checkProbesByRun("Eval.compare", options.probes ?? {})
  const probes = new Map(Object.entries(options.probes ?? {}))
  return Effect.gen(function* () {
    const counter = counterOf(yield* Tokenizer)
    const compared: Array<Comparison["runs"][number]> = []
    for (const [name, run] of Object.entries(runs)) {
      const own = { ...options, probes: probes.get(name) }
      const replays = yield* Effect.forEach(Object.entries(strategies), ([row, strategy]) =>
        Effect.map(walk(run, actOf(strategy), own), (result) => [row, result] as const)
      )
      const { messages } = yield* recordingOf(promptOf(run))
      yield* counter.load(messages)
      compared.push({ name, tokens: counter.total(messages), replays: Object.fromEntries(replays) })
    }
    const totals = Object.keys(strategies).map((row) => [row, total(compared.map(({ replays }) => replays[row]!))])
    return { runs: compared, totals: Object.fromEntries(totals) }
  })
})
