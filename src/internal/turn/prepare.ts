import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import { useContext } from "#compat"
import type { CompactionError } from "../base/errors.js"
import * as Options from "../base/options.js"
import type { Messages } from "../history/parts.js"
import { contextOf } from "../history/transcript.js"
import { withoutStaleThinking } from "../measure/usageAnchor.js"
import { Meter } from "../measure/Meter.js"
import { learntIn } from "../measure/window.js"
import { countThinking } from "../providers/reasoning.js"
import { definitionsOf, type HasTools } from "../providers/toolDefinitions.js"
import { publish, type RepairEvent, type Report } from "../report/event.js"
import { type Strategy, strategyRule } from "../strategy/Strategy.js"
import { gaugeOf, type Job, runStrategy, sinksOf } from "./runStrategy.js"

export interface PrepareOptions {
  /** The tools that the request will carry, so that their definitions count. */
  readonly toolkit?: HasTools | undefined
}

export interface CompactOptions extends PrepareOptions {
  /** What every summariser, however deeply nested, must not lose. */
  readonly focus?: string | undefined
}

export interface Preview {
  readonly prompt: Prompt.Prompt
  readonly report: Report
}

/** A function of a prompt and a strategy, data-first or pipeable. */
export interface Operation<Options, A> {
  <E, R>(strategy: Strategy<E, R>, options?: Options): (self: Prompt.Prompt) => Effect.Effect<A, E | CompactionError, R>
  <E, R>(self: Prompt.Prompt, strategy: Strategy<E, R>, options?: Options): Effect.Effect<A, E | CompactionError, R>
}

const promptRule = Options.rule("a Prompt", Prompt.isPrompt)
const PREPARE_RULES = { toolkit: Options.rule("a Toolkit", (value) => typeof (value as HasTools)?.tools === "object") }
const COMPACT_RULES = { ...PREPARE_RULES, focus: Options.string }

const operation = <A>(
  owner: string,
  rules: typeof PREPARE_RULES,
  body: (prompt: Prompt.Prompt, strategy: Strategy<unknown, unknown>, job: Job) => Effect.Effect<A, unknown, unknown>
): Operation<CompactOptions, A> =>
  dual(
    (args) => !strategyRule.accepts(args[0]),
    (prompt: Prompt.Prompt, strategy: Strategy<unknown, unknown>, options?: CompactOptions) => {
      Options.check(owner, "prompt", prompt, promptRule)
      Options.check(owner, "strategy", strategy, strategyRule)
      if (options !== undefined) Options.checkOptions<PrepareOptions>(owner, options, rules)
      return useContext((context) => {
        const history = prompt.content.slice()
        const messages = contextOf(history)
        const request = { tools: options?.toolkit && definitionsOf(options), limits: learntIn(history).limits ?? {} }
        const meter = new Meter(context, messages, request)
        return body(messages === history ? prompt : Prompt.fromMessages(messages), strategy, {
          context,
          meter,
          focus: options?.focus
        })
      })
    }
  )

/** The caller's own prompt if nothing changed. */
const resultOf = (prompt: Prompt.Prompt, messages: Messages, { meter }: Job): Prompt.Prompt =>
  messages === meter.origin ? prompt : Prompt.fromMessages(messages)

/** The last steps before a request: stale thinking goes, and the gauge is read. */
const ready = (prompt: Prompt.Prompt, compacted: Messages, job: Job): Effect.Effect<Prompt.Prompt> => {
  const messages = withoutStaleThinking(compacted, job.meter.request.tools)
  const sinks = sinksOf(job)
  const repair = (): RepairEvent => ({
    _tag: "Repair",
    cause: "stale-thinking",
    thinkingRemoved: countThinking(compacted) - countThinking(messages)
  })
  return Effect.flatMap(messages === compacted ? Effect.void : publish(sinks, repair), () =>
    Effect.flatMap(
      publish(sinks, () => gaugeOf(job.meter, messages)),
      () => Effect.succeed(resultOf(prompt, messages, job))
    )
  )
}

/**
 * Compacts a history if its strategy is due, and otherwise returns the same `Prompt`. Keep the result as the history,
 * or the next turn pays again. Warnings belong to a request and not to the history: to get them, send the result
 * through `Compaction.layer(Strategy.none, { warnings })` in a `RunUsage.layer` scope.
 *
 * @example
 * ```ts
 * import { LanguageModel, Prompt } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 *
 * const reply = Prompt.make("Hello").pipe(
 *   Compaction.prepare(Strategy.auto()),
 *   Effect.flatMap((prompt) => LanguageModel.generateText({ prompt }))
 * )
 * ```
 */
export const prepare: Operation<PrepareOptions, Prompt.Prompt> = operation(
  "Compaction.prepare",
  PREPARE_RULES,
  (prompt, strategy, job) =>
    Effect.flatMap(runStrategy(strategy, "trigger", job), ({ messages }) => ready(prompt, messages, job))
)

/**
 * Compacts now, whatever the trigger says. A `tiered` strategy that is already under its target changes nothing.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { Compaction, Strategy } from "effect-compaction"
 *
 * const compacted = Compaction.compact(Prompt.make("Hello"), Strategy.summarize(), { focus: "the failing test" })
 * ```
 */
export const compact: Operation<CompactOptions, Prompt.Prompt> = operation(
  "Compaction.compact",
  COMPACT_RULES,
  (prompt, strategy, job) =>
    Effect.map(runStrategy(strategy, "manual", job), ({ messages }) => resultOf(prompt, messages, job))
)

/**
 * What `compact` would give, with a report of what would go. It archives nothing and emits nothing, but a strategy
 * that summarises does call its summariser.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 *
 * const saving = Compaction.preview(Prompt.make("Hello"), Strategy.clearToolResults()).pipe(
 *   Effect.map(({ report }) => report.tokensBefore - report.tokensAfter)
 * )
 * ```
 */
export const preview: Operation<CompactOptions, Preview> = operation(
  "Compaction.preview",
  COMPACT_RULES,
  (prompt, strategy, job) =>
    Effect.map(runStrategy(strategy, "manual", { ...job, dry: true }), ({ messages, report }) => ({
      prompt: resultOf(prompt, messages, job),
      report: report()
    }))
)
