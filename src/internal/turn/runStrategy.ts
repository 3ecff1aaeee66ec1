import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { withContext, yieldToEventLoop } from "#compat"
import { PendingArchive } from "../archive/PendingArchive.js"
import { TranscriptIds } from "../archive/positions.js"
import { offersRecall } from "../archive/recallContext.js"
import { namedArchiveIn } from "../archive/service.js"
import type { CompactionError } from "../base/errors.js"
import { isBlank } from "../base/text.js"
import { yieldIfMany } from "../base/yielding.js"
import { isCompaction } from "../history/cut.js"
import { kindOf } from "../history/marks.js"
import { editMessages, type Messages } from "../history/parts.js"
import type { Budget } from "../measure/budgets.js"
import type { Meter } from "../measure/Meter.js"
import { Scopes } from "../measure/UsageTracker.js"
import { removeStaleReasoning } from "../providers/reasoning.js"
import { changesOf } from "../report/changes.js"
import { labelOf } from "../report/errorLabel.js"
import { publish, type Report, type Sink, sinksIn, type UsageEvent } from "../report/event.js"
import { Trace } from "../report/telemetry.js"
import { type Audience, Payers, payersOf, trackersOf } from "../report/usage.js"
import { newReceipts } from "../strategy/receipt.js"
import { noFindings, type Run, withRun } from "../strategy/runState.js"
import { askTrigger, type Strategy } from "../strategy/Strategy.js"
import { SummaryCaller } from "../summary/callAccounting.js"
import type { Conversation } from "./Conversation.js"
import { sizeToAimFor } from "./compactNow.js"

export interface Job {
  /** Made for the history to compact, which is its `origin`. */
  readonly meter: Meter
  /** The services that the strategy runs with. */
  readonly context: Context.Context<never>
  /** After an overflow, the size to get under. */
  readonly ceiling?: number | undefined
  /** The size that a manual compaction aims for. Without one, the strategy goes by its own options. */
  readonly target?: Budget | "default" | undefined
  readonly focus?: string | undefined
  /** A wrapped chat's own tracker and sink add to those of the scopes around it. */
  readonly conversation?: Pick<Conversation, "tracker" | "sink"> | undefined
  /** The transcript whose context is being compacted. It keeps what goes, so no entries are written. */
  readonly transcript?: { readonly history: Messages; readonly canRecall: boolean } | undefined
  /** Archives nothing and reports to nobody. */
  readonly dry?: boolean | undefined
}

export interface Outcome {
  readonly messages: Messages
  readonly report: () => Report
}

export const sinksOf = ({ context, conversation }: Audience): ReadonlyArray<Sink> =>
  conversation?.sink === undefined ? sinksIn(context) : [conversation.sink, ...sinksIn(context)]

/** The gauge of a request, before and after its compaction. */
export const gaugeOf = (meter: Meter, after: Messages): UsageEvent => ({
  _tag: "ContextUsage",
  before: meter.usage(meter.origin),
  after: meter.usage(after)
})

/** Once the provider has refused a request, stay this far under its limit, and compact to the lower share. */
export const NEAR_LIMIT = 0.9
export const UNDER_LIMIT = 0.6

/** Whether what no strategy may remove is over the window by itself. */
const isHopeless = (meter: Meter): boolean => {
  const { counter, origin, request, window } = meter
  if (!window.resolved || meter.size(origin) <= window.tokens) return false
  const { pinTokens, requestTokens, systemTokens } = meter.fixedSizes(origin)
  return systemTokens + pinTokens + requestTokens + counter.definitions(request.tools ?? []) > window.tokens
}

const isNearLimit = (meter: Meter): boolean =>
  meter.window.learnt && meter.size(meter.origin) > NEAR_LIMIT * meter.window.tokens

/** A warning is stored only because signed thinking follows it, and a compaction is the time to lose both. */
const withoutOldWarnings = (messages: Messages): Messages =>
  editMessages(messages, (message, at) =>
    kindOf(message) === "warning" && at < messages.length - 1 ? undefined : message
  )

/** The one way in which a strategy runs: it asks the trigger, archives what went, and reports. */
export const runStrategy: <E, R>(
  strategy: Strategy<E, R>,
  asked: Report["cause"],
  job: Job
) => Effect.Effect<Outcome, E | CompactionError, R> = Effect.fnUntraced(function* <E, R>(
  strategy: Strategy<E, R>,
  asked: Report["cause"],
  job: Job
) {
  const { context, dry, meter } = job
  const { origin: before, window } = meter
  const trace = new Trace(yield* Clock.currentTimeNanos)

  yield* meter.load(before)
  const tokensBefore = meter.size(before)

  const target = job.target === undefined ? Infinity : yield* sizeToAimFor(meter, job.target)
  const missesTarget = (after: Messages): boolean =>
    typeof job.target === "object" ? meter.exceeds(after, job.target) : meter.size(after) > target

  const nearLimit = isNearLimit(meter)
  const cause = nearLimit && asked === "trigger" ? "overflow" : asked
  const archive = dry || job.transcript ? undefined : namedArchiveIn(context)
  let hasStarted = false
  const announceStart = Effect.suspend(() => {
    const sinks = hasStarted || dry ? [] : sinksOf(job)
    hasStarted = true
    if (sinks.length === 0) return Effect.void
    const started = { strategy: strategy.name, cause, messagesBefore: before.length, tokensBefore }
    // Listeners run on fibers of their own, and must get their turn before the work takes the thread.
    return Effect.andThen(
      publish(sinks, () => ({ _tag: "CompactionStarted", ...started })),
      yieldToEventLoop
    )
  })
  const findings = noFindings(announceStart)
  const run: Run = {
    meter,
    cause,
    isDecided: cause !== "trigger",
    ceiling: Math.min(target, job.ceiling ?? (nearLimit ? Math.floor(UNDER_LIMIT * window.tokens) : Infinity)),
    target,
    // A `/compact` command with nothing after it gives a blank focus, which is none.
    // A compaction that a strategy starts inherits the focus of the one around it.
    focus: isBlank(job.focus ?? "") ? Context.get(context, SummaryCaller).focus : job.focus,
    pendingArchive: archive && new PendingArchive(archive),
    transcriptIds: job.transcript && new TranscriptIds(job.transcript.history),
    canRecall: job.transcript?.canRecall ?? (meter.request.tools === undefined || offersRecall(meter.request.tools)),
    dry: dry === true,
    findings
  }

  let thinkingRemoved = 0
  const edit: Effect.Effect<Messages, E | CompactionError, R> = Effect.gen(function* () {
    if (isHopeless(meter)) return yield* meter.overflow(before, window.tokens)
    if (!run.isDecided && !(yield* askTrigger(strategy, before, run))) return before
    if (run.isDecided) yield* announceStart
    const applied = strategy.apply(before, run)
    const edited = yield* dry ? applied : trace.around(applied)
    if (edited === before) return before
    yield* announceStart
    yield* yieldIfMany(before)
    const tidied = isCompaction(before, edited) ? withoutOldWarnings(edited) : edited
    const { messages, removed } = removeStaleReasoning(before, tidied)
    thinkingRemoved = removed
    if (run.pendingArchive) yield* run.pendingArchive.commit(before, messages)
    return messages
  })

  const summaryOf = (after: Messages, failed: boolean) =>
    ({
      strategy: strategy.name,
      outcome: failed ? "failed" : after === before ? "skipped" : findings.errors.length > 0 ? "fell-back" : "applied",
      cause,
      messagesBefore: before.length,
      messagesAfter: after.length,
      tokensBefore,
      tokensAfter: meter.size(after),
      overTarget: findings.overTarget || missesTarget(after) || (strategy.trigger?.isOver?.(after, meter) ?? false),
      thinkingRemoved: failed ? 0 : thinkingRemoved,
      errors: findings.errors
    }) as const
  const reportOf = (after: Messages, failed: boolean): Report => ({
    ...summaryOf(after, failed),
    ...changesOf(before, after)
  })

  const announce = (exit: Exit.Exit<Messages, unknown>): Effect.Effect<void> => {
    const failed = Exit.isFailure(exit)
    const after = failed ? before : exit.value
    const isSilent = !failed && after === before && findings.summaryCalls === 0
    if (isSilent) trace.discard()
    if (dry || (isSilent && !run.isDecided && !findings.triggered)) return Effect.void
    if (failed) findings.errors.push(labelOf(Cause.squash(exit.cause)))
    return Effect.andThen(
      isSilent ? Effect.void : trace.finish(summaryOf(after, failed), newReceipts(after, run)),
      Effect.andThen(
        announceStart,
        publish(sinksOf(job), () => ({ _tag: "Compaction", ...reportOf(after, failed) }))
      )
    )
  }

  const services = withRun(context, run).pipe(Context.add(Scopes, trackersOf(job)), Context.add(Payers, payersOf(job)))
  const messages = yield* Effect.onExit(
    withContext(edit as Effect.Effect<Messages, E | CompactionError>, services),
    announce
  )
  return { messages, report: () => reportOf(messages, false) }
})
