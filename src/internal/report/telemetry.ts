import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Metric from "effect/Metric"
import type * as Tracer from "effect/Tracer"
import { clockAt, labelled, withClock, withLazyParentSpan } from "#compat"
import type { Receipt } from "../history/marks.js"
import type { Reported } from "../upstream/types.js"
import type { Report } from "./event.js"

const counter = (name: string, description: string) =>
  Metric.counter(`compaction.${name}`, { description, incremental: true })

const compactions = counter("count", "Compactions, by strategy and outcome")
const reclaimed = counter("tokens_reclaimed", "Tokens that compactions removed")
const fallbacks = counter("fallbacks", "Errors that a later strategy recovered from")
const byDirection = (tokens: ReturnType<typeof counter>) => ({
  input: labelled(tokens, { direction: "input" }),
  output: labelled(tokens, { direction: "output" })
})
const calls = {
  summary: {
    requests: counter("summary.requests", "Model calls made for summaries"),
    tokens: byDirection(counter("summary.tokens", "Tokens of those calls, by direction"))
  },
  turn: {
    requests: counter("turn.requests", "Model calls that wrapped chats and models made for their callers"),
    tokens: byDirection(counter("turn.tokens", "Tokens of those calls, by direction"))
  }
}
const duration = Metric.timer("compaction.duration")

/** Effect 3 takes a stack trace for each span unless it is told not to, and ours would show only the library. */
export const NO_STACK = { captureStackTrace: false } as {}

/** What a span records of a failure, in place of an error that might quote the history or a key. */
const failure = (label: string) => Exit.fail(new Error(label))

export const endSpan = (span: Tracer.Span, error: string | undefined): Effect.Effect<void> =>
  Effect.map(Clock.currentTimeNanos, (now) => span.end(now, error === undefined ? Exit.void : failure(error)))

export const meterRequest = (purpose: keyof typeof calls): Effect.Effect<void> =>
  Metric.update(calls[purpose].requests, 1)

export const meterTokens = (purpose: keyof typeof calls, { input = 0, output = 0 }: Reported): Effect.Effect<void> =>
  Effect.andThen(Metric.update(calls[purpose].tokens.input, input), Metric.update(calls[purpose].tokens.output, output))

/** The span of a compaction that runs in the background, and outlives the request that started it. */
export const BACKGROUND_SPAN = "compact_messages_ahead"

/**
 * The span and metrics of one compaction. Only the end shows whether there was one, so the span is made when first
 * needed and dated back to the start.
 */
export class Trace {
  private opened: Tracer.Span | undefined
  private finished = false

  constructor(private readonly startedAt: bigint) {}

  private readonly span: Effect.Effect<Tracer.Span> = Effect.suspend(() =>
    this.opened !== undefined
      ? Effect.succeed(this.opened)
      : Effect.clockWith((clock) =>
          withClock(Effect.makeSpan("compact_messages", NO_STACK), clockAt(clock, this.startedAt))
        ).pipe(Effect.map((span) => (this.opened = span)))
  )

  /** Makes this span the parent of any that `self` opens. */
  around<A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return withLazyParentSpan(self, this.span, (name) => !this.finished && name !== BACKGROUND_SPAN)
  }

  /** Ends a run in which nothing changed and no model was called. Its span is never ended, so it is not exported. */
  discard(): void {
    this.finished = true
  }

  finish(
    report: Omit<Report, "removedResults" | "firstChanged">,
    receipts: ReadonlyArray<Receipt>
  ): Effect.Effect<void> {
    this.finished = true
    const { errors, outcome, strategy } = report
    const { span: open, startedAt } = this
    return Effect.gen(function* () {
      const span = yield* open
      const now = yield* Clock.currentTimeNanos
      const failed = outcome === "failed"
      if (!failed && outcome !== "skipped") span.attribute("gen_ai.conversation.compacted", true)
      span.attribute("compaction.strategy", strategy)
      span.attribute("compaction.outcome", outcome)
      span.attribute("compaction.messages_before", report.messagesBefore)
      span.attribute("compaction.messages_after", report.messagesAfter)
      span.attribute("compaction.tokens_before", report.tokensBefore)
      span.attribute("compaction.tokens_after", report.tokensAfter)
      for (const receipt of receipts) {
        span.event("compaction.receipt", now, {
          "compaction.receipt.strategy": receipt.strategy,
          "compaction.receipt.messages_dropped": receipt.messages,
          "compaction.receipt.tokens_dropped": receipt.tokens,
          "compaction.receipt.by": receipt.by,
          ...(receipt.handle !== undefined && { "compaction.receipt.handle": receipt.handle })
        })
      }
      yield* endSpan(span, failed ? errors.at(-1) : undefined)

      const recovered = errors.length - Number(failed)
      const saved = Math.max(0, report.tokensBefore - report.tokensAfter)
      yield* Metric.update(labelled(compactions, { strategy, outcome }), 1)
      yield* Metric.update(labelled(reclaimed, { strategy }), saved)
      yield* Metric.update(labelled(duration, { strategy }), Duration.nanos(now - startedAt))
      if (recovered > 0) yield* Metric.update(labelled(fallbacks, { strategy }), recovered)
    })
  }
}
