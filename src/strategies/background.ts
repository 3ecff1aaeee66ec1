import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { isInterruption } from "#compat"
import type { Budget } from "../Budget.js"
import type { Messages } from "../Edit.js"
import { PendingArchive } from "../internal/archive/PendingArchive.js"
import { PrefixCache } from "../internal/history/PrefixCache.js"
import { limitRule } from "../internal/measure/budgets.js"
import type { Meter } from "../internal/measure/Meter.js"
import { BACKGROUND_SPAN } from "../internal/report/telemetry.js"
import { decorator } from "../internal/strategy/decorator.js"
import { enforce } from "../internal/strategy/enforce.js"
import { noFindings, type Run, withRun } from "../internal/strategy/runState.js"
import { compose, isDue, type Strategy } from "../internal/strategy/Strategy.js"

export interface BackgroundOptions {
  /** The size at which work starts. The default is 0.8 of the size at which the strategy is due. */
  readonly start?: Budget | undefined
}

const HEAD_START = 0.8
/** Past this share of the window a turn waits for the result, since going on without it risks an overflow. */
const MUST_WAIT = 0.95

interface Job {
  readonly run: Run
  readonly length: number
  readonly ids: string
  fiber?: Fiber.Fiber<Exit.Exit<Messages, unknown>>
  result?: Exit.Exit<Messages, unknown>
}

/** What the ids in a result depend on. Equal messages have other ids in another archive or at another position. */
const idsOf = (messages: Messages, { canRecall, pendingArchive, transcriptIds }: Run): string =>
  JSON.stringify([pendingArchive?.archive.conversation, canRecall && transcriptIds?.ofMessages(messages)])

/** A meter by which every history is already the size that it will soon be. */
const lookingAhead = (meter: Meter): Meter =>
  Object.assign(Object.create(meter), { size: (messages: Messages) => meter.size(messages) / HEAD_START })

/** Once the scope has closed there is no background, and the strategy runs in the turn. */
interface Lifetime {
  readonly scope: Scope.Scope
  closed: boolean
}

const runningIn = (lifetime: Lifetime, self: Strategy<unknown, unknown>, { start }: BackgroundOptions) => {
  const jobs = new PrefixCache<Job>()
  const { isOver, mustRun } = self.trigger ?? {}
  const jobFor = (messages: Messages, run: Run) =>
    jobs.find(
      messages,
      () => "",
      (job) => job.ids === idsOf(messages.slice(0, job.length), run)
    )

  const begin = Effect.fnUntraced(function* (messages: Messages, run: Run) {
    const job: Job = {
      length: messages.length,
      ids: idsOf(messages, run),
      run: {
        ...run,
        pendingArchive: run.pendingArchive && new PendingArchive(run.pendingArchive.archive),
        findings: noFindings()
      }
    }
    const entry = jobs.set(messages, [""], job)
    // The span ends on the exit as a value, so it records no error that might quote the history.
    const work = Effect.useSpan(BACKGROUND_SPAN, (span) =>
      Effect.exit(
        Effect.withParentSpan(
          Effect.provide(self.apply(messages, { ...job.run, isDecided: true }), withRun(Context.empty(), job.run)),
          span
        )
      )
    )
    const keepResult = (result: Exit.Exit<Messages, unknown>): void => {
      job.result = result
      if (Exit.isSuccess(result) && result.value === messages) jobs.delete(entry)
    }
    job.fiber = yield* Effect.forkIn(
      Effect.interruptible(Effect.tap(work, (result) => Effect.sync(() => keepResult(result)))),
      lifetime.scope
    )
    return job
  })

  const fires = Effect.fnUntraced(function* (messages: Messages, run: Run) {
    const due = yield* isDue(self, messages, run)
    if (lifetime.closed) return due
    let job = jobFor(messages, run)?.value
    if (job === undefined) {
      const isNear = start
        ? run.meter.exceeds(messages, start)
        : yield* isDue(self, messages, { ...run, meter: lookingAhead(run.meter) })
      if (due || isNear) job = yield* begin(messages, run)
    }
    if (!due || job?.result !== undefined) return due
    return run.meter.size(messages) > MUST_WAIT * run.meter.window.tokens || Boolean(mustRun?.(messages, run.meter))
  })

  const apply = Effect.fnUntraced(function* (messages: Messages, run: Run) {
    const entry = jobFor(messages, run)
    // A summary that was begun earlier knows nothing of a focus.
    if (entry?.value.fiber === undefined || run.focus !== undefined) return yield* self.apply(messages, run)
    const ended = yield* Fiber.await(entry.value.fiber)
    jobs.delete(entry)
    const result = Exit.isSuccess(ended) ? ended.value : undefined
    if (result === undefined || (Exit.isFailure(result) && isInterruption(result.cause)))
      return yield* self.apply(messages, run)

    const { findings, pendingArchive } = entry.value.run
    run.findings.errors.push(...findings.errors)
    if (pendingArchive !== undefined) run.pendingArchive?.take(pendingArchive)
    const swapped = yield* enforce(self.name, messages, (yield* result).concat(messages.slice(entry.prefix.length)))
    const limit = Math.min(run.ceiling, MUST_WAIT * run.meter.window.tokens)
    yield* run.meter.counter.load(swapped)
    // What was said while the work ran may itself be too much.
    const isTooLarge =
      run.meter.size(swapped) > limit || (mustRun?.(swapped, run.meter) && (yield* isDue(self, swapped, run)))
    return isTooLarge ? yield* self.apply(swapped, run) : swapped
  })

  return compose(self.name, { explicit: true, reads: "anything", fires, isOver, mustRun }, apply)
}

/**
 * Runs a slow strategy, such as a summary, alongside the conversation. Work starts shortly before the strategy is due,
 * and its result is swapped in once it is due, provided that the messages it was made from are unchanged. Until then
 * requests go out uncompacted; a turn waits only when the window is all but full, or the request would be over
 * `auto`'s budget. Work ends with the scope.
 *
 * @example
 * ```ts
 * import { Chat } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 *
 * const program = Effect.gen(function* () {
 *   const strategy = yield* Strategy.background(Strategy.auto())
 *   const chat = yield* Effect.flatMap(Chat.empty, Compaction.chat(strategy))
 *   return yield* chat.generateText({ prompt: "Hello" })
 * }).pipe(Effect.scoped)
 * ```
 */
export const background: {
  (options?: BackgroundOptions): <E, R>(self: Strategy<E, R>) => Effect.Effect<Strategy<E, R>, never, Scope.Scope>
  <E, R>(self: Strategy<E, R>, options?: BackgroundOptions): Effect.Effect<Strategy<E, R>, never, Scope.Scope>
} = decorator("Strategy.background", { start: limitRule }, (self, options: BackgroundOptions) =>
  Effect.flatMap(Effect.scope, (scope) => {
    const lifetime: Lifetime = { scope, closed: false }
    return Effect.as(
      Effect.addFinalizer(() => Effect.sync(() => (lifetime.closed = true))),
      runningIn(lifetime, self, options)
    )
  })
)
