import * as Effect from "effect/Effect"
import { type Pipeable, pipeArguments } from "effect/Pipeable"
import * as Predicate from "effect/Predicate"
import type * as Types from "effect/Types"
import type { CompactionError } from "../base/errors.js"
import * as Options from "../base/options.js"
import type { Messages } from "../history/parts.js"
import { type Budget, inTokens } from "../measure/budgets.js"
import type { Meter } from "../measure/Meter.js"
import type { Run } from "./runState.js"

export const TypeId = "~effect-compaction/Strategy"

/** @internal */
export type Apply<E, R> = (messages: Messages, run: Run) => Effect.Effect<Messages, E | CompactionError, R>

/** @internal */
export interface Trigger<E, R> {
  /** Whether the user set it, with `whenOver` or `when`. */
  readonly explicit: boolean
  readonly fires: (messages: Messages, run: Run) => Effect.Effect<boolean, E, R>
  /** The services that `fires` reads: none, only the tokenizer and the window, or possibly any. */
  readonly reads: "nothing" | "measures" | "anything"
  /** For a trigger on size: whether a history is over it. */
  readonly isOver?: ((messages: Messages, meter: Meter) => boolean) | undefined
  /** Whether a history is over a limit that the strategy promises to hold, so that its work cannot be put off. */
  readonly mustRun?: ((messages: Messages, meter: Meter) => boolean) | undefined
  /** Set on a trigger that fires on every request, and is there only to carry `mustRun`. */
  readonly always?: true
}

/**
 * A way to make a history smaller, and when to do it. It may fail with `E` and needs the services `R`.
 * Run it with `Compaction.chat`, `layer`, `prepare` or `compact`.
 */
export interface Strategy<out E = never, out R = never> extends Pipeable {
  readonly [TypeId]: { readonly _E: Types.Covariant<E>; readonly _R: Types.Covariant<R> }
  /** The name in spans, events and errors. */
  readonly name: string
  /** With no trigger, a strategy runs on every request. @internal */
  readonly trigger: Trigger<E, R> | undefined
  /** Returns the same array when nothing changed. @internal */
  readonly apply: Apply<E, R>
}

/** The errors of a strategy, or of a union of strategies. */
export type ErrorOf<S> = S extends Strategy<infer E, unknown> ? E : never
/** The services of a strategy, or of a union of strategies. */
export type ServicesOf<S> = S extends Strategy<unknown, infer R> ? R : never

const Proto = {
  [TypeId]: { _E: (_: never) => _, _R: (_: never) => _ },
  pipe() {
    return pipeArguments(this, arguments)
  }
}

/**
 * Whether a value is a strategy.
 *
 * @example
 * ```ts
 * import { Strategy } from "effect-compaction"
 *
 * Strategy.isStrategy(Strategy.auto()) // true
 * ```
 */
export const isStrategy = (value: unknown): value is Strategy<unknown, unknown> => Predicate.hasProperty(value, TypeId)

/** @internal */
export const strategyRule = Options.rule("a Strategy", isStrategy)

/** A strategy made of others, whose results are already checked. @internal */
export const compose = <E, R>(name: string, trigger: Trigger<E, R> | undefined, apply: Apply<E, R>): Strategy<E, R> =>
  Object.assign(Object.create(Proto), { name, trigger, apply })

/** @internal */
export const sizeTrigger = (isOver: (messages: Messages, meter: Meter) => boolean): Trigger<never, never> => ({
  explicit: false,
  fires: (messages, { meter }) => Effect.succeed(isOver(messages, meter)),
  reads: "measures",
  isOver
})

/** @internal */
export const overAny = (budgets: ReadonlyArray<Budget>): Trigger<never, never> => ({
  ...sizeTrigger((messages, meter) => budgets.some((budget) => meter.exceeds(messages, budget))),
  reads: budgets.some(inTokens) ? "measures" : "nothing"
})

const everyRequest: Trigger<never, never> = {
  explicit: false,
  fires: () => Effect.succeed(true),
  reads: "nothing",
  always: true
}

/** The trigger, which may be none, with a limit that must hold. @internal */
export const withMustRun = <E, R>(
  trigger: Trigger<E, R> | undefined,
  mustRun: Trigger<E, R>["mustRun"]
): Trigger<E, R> | undefined => (mustRun === undefined ? trigger : { ...(trigger ?? everyRequest), mustRun })

/** Holds when any of the strategies must run. @internal */
export const anyMustRun = (all: ReadonlyArray<Strategy<unknown, unknown>>): Trigger<never, never>["mustRun"] => {
  const limits = all.flatMap(({ trigger }) => trigger?.mustRun ?? [])
  return limits.length === 0 ? undefined : (messages, meter) => limits.some((mustRun) => mustRun(messages, meter))
}

/** @internal */
export const isDue = <E, R>(self: Strategy<E, R>, messages: Messages, run: Run): Effect.Effect<boolean, E, R> =>
  self.trigger?.fires(messages, run) ?? Effect.succeed(true)

/** The same as `isDue`, for a caller who goes on to run the strategy. @internal */
export const askTrigger = <E, R>(self: Strategy<E, R>, messages: Messages, run: Run): Effect.Effect<boolean, E, R> =>
  Effect.flatMap(isDue(self, messages, run), (due) => {
    run.findings.triggered ||= due && self.trigger !== undefined && !self.trigger.always
    return run.findings.triggered ? Effect.as(run.findings.announceStart, due) : Effect.succeed(due)
  })
