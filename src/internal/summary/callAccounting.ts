/** What surrounds every call of a summariser: limits, usage, metrics, a span, and a workflow's journal. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { reference, withoutFiberLogs } from "#compat"
import { isBlank } from "../base/text.js"
import { Tokenizer } from "../measure/tokenizer.js"
import { startRequest } from "../measure/UsageTracker.js"
import { labelOf } from "../report/errorLabel.js"
import { endSpan, meterRequest, meterTokens } from "../report/telemetry.js"
import { publishCall, recordCall, trackersOf } from "../report/usage.js"
import type { Reported } from "../upstream/types.js"
import { rejected } from "./failure.js"
import { capOf, withinDeadline } from "./limits.js"
import { inputOf } from "./requestTokens.js"
import { AroundSummaryCall, type Request, type Service, Summarizing, type Summary } from "./service.js"
import { stripThinking } from "./stripThinking.js"

/** The compaction that a summary call is made for. */
export interface SummaryCaller {
  /** How many of the run's `maxRequests` must be left for the turn that waits on this compaction. */
  readonly reserved: number
  readonly focus: string | undefined
  /** Whether it is a preview, which reports to nobody. */
  readonly dry: boolean
  /** Runs before each call. */
  readonly announceStart: Effect.Effect<void>
  /** Counts a call, and returns how many strategies have failed so far in this compaction. */
  readonly onCall: () => number
}

export const SummaryCaller = reference<SummaryCaller>("effect-compaction/Summarizer/Caller", () => ({
  reserved: 0,
  focus: undefined,
  dry: false,
  announceStart: Effect.void,
  onCall: () => 0
}))

/** A user's summariser may return anything. What is not text fails as a blank summary. */
const written = ({ text }: Summary): string => (typeof text === "string" ? text : "")

const callMetered = Effect.fnUntraced(function* (summarizer: Service, request: Request) {
  const [{ count }, context, caller] = [yield* Tokenizer, yield* Effect.context<never>(), yield* SummaryCaller]
  const refusal = summarizer.usesModel ? startRequest(trackersOf({ context }), caller.reserved) : undefined
  if (refusal !== undefined) return yield* Effect.fail(refusal)
  const fallbacks = caller.onCall()
  yield* caller.announceStart

  const span = yield* Effect.makeSpan("invoke_agent summarizing_compaction", {
    attributes: { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "summarizing_compaction" }
  })
  const call = withinDeadline(
    Effect.suspend(() => summarizer.summarize(request)),
    summarizer
  ).pipe(Effect.provideService(Summarizing, true), withoutFiberLogs)
  const usageOf = Effect.fnUntraced(function* (summary: Summary) {
    const input = summary.inputTokens ?? (yield* inputOf(request, count))
    const output = summary.outputTokens ?? count(written(summary))
    return { input, output, cached: summary.cachedTokens, cacheWrite: summary.cacheWriteTokens } satisfies Reported
  })
  const withMetrics = Effect.andThen(
    meterRequest("summary"),
    Effect.tap(call, (summary) => Effect.flatMap(usageOf(summary), (usage) => meterTokens("summary", usage)))
  )
  // A workflow's replay makes no call for the metrics to count, but its run must add up as it did the first time.
  const charged = Effect.tap((yield* AroundSummaryCall)(request, fallbacks, withMetrics), (summary) =>
    Effect.flatMap(usageOf(summary), (usage) => {
      span.attribute("gen_ai.usage.input_tokens", usage.input)
      span.attribute("gen_ai.usage.output_tokens", usage.output)
      const event = recordCall({ context }, { models: [summary.modelId], isSummary: true, usage })
      return caller.dry ? Effect.void : publishCall({ context }, event)
    })
  )

  return yield* (summarizer.usesModel ? charged : call).pipe(
    Effect.flatMap((summary) => {
      if (summary.incomplete !== undefined) return Effect.fail(rejected(summary.incomplete))
      const text = (summarizer.isOpaque ? written(summary) : stripThinking(written(summary))).trim()
      if (!summarizer.isOpaque && count(text) > capOf(summarizer)) return Effect.fail(rejected("too-long"))
      return isBlank(text) ? Effect.fail(rejected("blank")) : Effect.succeed<Summary>({ ...summary, text })
    }),
    Effect.withParentSpan(span),
    Effect.onExit((exit) => endSpan(span, Exit.isSuccess(exit) ? undefined : labelOf(Cause.squash(exit.cause))))
  )
})

/**
 * The same summariser, with every call counted, limited and traced. A call made inside another, as by a summariser that wraps a second
 * one, is part of that call, though a timeout of its own still holds.
 */
export const withAccounting = (summarizer: Service): Service => ({
  ...summarizer,
  summarize: (request) =>
    Effect.flatMap(Summarizing, (isInside) => {
      if (!isInside) return callMetered(summarizer, request)
      const call = summarizer.summarize(request)
      return summarizer.timeout === undefined ? call : withinDeadline(call, summarizer)
    })
})
