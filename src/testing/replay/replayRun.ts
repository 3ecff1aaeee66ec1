import * as Prompt from "@effect/ai/Prompt"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { withClock, yieldToEventLoop } from "#compat"
import { ContextWindowResolver } from "../../ContextWindowResolver.js"
import { textOf } from "../../internal/base/text.js"
import { sameContent, sharedPrefix } from "../../internal/history/equal.js"
import type { Messages } from "../../internal/history/parts.js"
import { newViolation } from "../../internal/history/validate.js"
import { type Counter, counterOf } from "../../internal/measure/counter.js"
import { FallbackWindow, FixedWindow } from "../../internal/measure/windowResolver.js"
import type { Strategy } from "../../internal/strategy/Strategy.js"
import { inputOf } from "../../internal/summary/requestTokens.js"
import { AroundSummaryCall } from "../../internal/summary/service.js"
import { prepare } from "../../internal/turn/prepare.js"
import { Tokenizer } from "../../Tokenizer.js"
import type { Transcript } from "../Transcript.js"
import { clockFrom } from "./clock.js"
import { defaultPrices, type Prices, pricesOf } from "./prices.js"
import { type Probe, shareInView } from "./probes.js"
import { absentFrom, recordingOf } from "./recording.js"
import { type Scores, total } from "./scores.js"

/** A recorded run. */
export type Run = Transcript | Prompt.Prompt

/** @internal */
export const promptOf = (run: Run): Prompt.Prompt => (Prompt.isPrompt(run) ? run : run?.prompt)

export interface ReplayOptions {
  /** The most tokens that a request should take. */
  readonly budget: number
  /**
   * The window that fractions and default triggers refer to. Default: the budget, whatever `ContextWindowResolver` is
   * in context. It is marked unresolved, so a request that cannot fit is scored as over budget and is not refused.
   */
  readonly window?: number | undefined
  /** Prices, or a model whose list prices in dollars come from the registry. Default `Eval.defaultPrices`. */
  readonly prices?: Prices | string | undefined
  /** What `factsInView` looks for. */
  readonly probes?: ReadonlyArray<Probe> | undefined
  /** Runs after each request is scored, with what the model would have been sent, and the history before the strategy. */
  readonly onRequest?:
    ((request: Request, prompt: Prompt.Prompt, before: Prompt.Prompt) => Effect.Effect<unknown>) | undefined
}

/** One request of a replay. */
export interface Request {
  /** Its place among the run's requests, from 0. */
  readonly index: number
  /** The index, in the recorded prompt, of the assistant message that answered it. */
  readonly message: number
  readonly tokens: number
  /** The tokens of the leading messages that are identical to the previous request's. */
  readonly cachedTokens: number
  /** Whether its timestamp is over 5 minutes after the previous request's. */
  readonly cacheExpired: boolean
  /** Whether the strategy changed the history for this request. */
  readonly compacted: boolean
  readonly lostNames: ReadonlyArray<string>
  readonly missingLines: ReadonlyArray<string>
  /** How the strategy failed, if it did. */
  readonly error: string | undefined
}

/** What one strategy made of one run. */
export interface Replay extends Scores {
  readonly timeline: ReadonlyArray<Request>
}

interface Summaries {
  calls: number
  cost: number
}

/** Bills every summary call, including those of a summariser that a strategy provides for itself. */
const billing =
  (summaries: Summaries, prices: Prices, { text: count }: Counter, outer: AroundSummaryCall): AroundSummaryCall =>
  (request, fallbacks, call) =>
    Effect.gen(function* () {
      summaries.calls++
      const summary = yield* outer(request, fallbacks, call)
      const input = summary.inputTokens ?? (yield* inputOf(request, count))
      summaries.cost += prices.input * input + prices.output * (summary.outputTokens ?? count(textOf(summary.text)))
      return summary
    })

const describe = (error: unknown): string =>
  error instanceof Error ? [error.name, error.message].filter(Boolean).join(": ") : textOf(error)

const UNKNOWN_MODELS = { lookup: () => undefined }

/** What an agent reads again when the text that it wants to edit is gone. */
const REREAD_TOKENS = 3000
const CACHE_MILLIS = 5 * 60_000

/**
 * Turns the history into the next request, and gives the same `Prompt` if it changes nothing.
 *
 * @internal
 */
export type Act<R> = (history: Prompt.Prompt) => Effect.Effect<Prompt.Prompt, unknown, R>

/** @internal */
export const actOf =
  <E, R>(strategy: Strategy<E, R>): Act<R> =>
  (history) =>
    prepare(history, strategy)

/** @internal */
export const walk = Effect.fnUntraced(function* <R>(
  run: Run,
  act: Act<R>,
  { budget, onRequest, prices: priced = defaultPrices, probes = [], window = budget }: ReplayOptions
) {
  const prices = typeof priced === "string" ? pricesOf(priced)! : priced
  const counter = counterOf(yield* Tokenizer)
  const outer = yield* AroundSummaryCall
  const clock = yield* Effect.clockWith(Effect.succeed)
  const { messages, steps } = yield* recordingOf(promptOf(run))
  const times = steps.map(({ at }) => (Prompt.isPrompt(run) ? undefined : run.timestamps?.get(at)))
  const firstTime = times.find((time) => time !== undefined)
  const lastTenth = probes.length === 0 ? 0 : Math.ceil(steps.length / 10)

  const actAt = (time: number, history: Prompt.Prompt, summaries: Summaries) =>
    withClock(act(history), clockFrom(clock, time)).pipe(
      Effect.provideService(AroundSummaryCall, billing(summaries, prices, counter, outer)),
      Effect.provideService(ContextWindowResolver, UNKNOWN_MODELS),
      Effect.provideService(FixedWindow, undefined),
      Effect.provideService(FallbackWindow, window),
      Effect.exit
    )

  const timeline: Array<Request> = []
  const scores: Array<Scores> = []
  let previous: Messages = []
  let appended = 0
  // Until the first edit a request is the recording itself, which has lost nothing.
  let edited = false
  let invalid = false
  let now = firstTime ?? (yield* clock.currentTimeMillis)
  let [expiredTokens, shares] = [0, 0]
  for (const [index, { at, lines, names }] of steps.entries()) {
    const history = Prompt.fromMessages(previous.concat(messages.slice(appended, at)))
    const summaries: Summaries = { calls: 0, cost: 0 }
    now = times[index] ?? now
    const exit = yield* actAt(now, history, summaries)
    const sent = Exit.isSuccess(exit) ? exit.value : history
    const { content } = sent
    const compacted = sent !== history
    edited ||= compacted
    if (compacted || invalid) invalid = newViolation(() => messages.slice(0, at), content) !== undefined

    yield* counter.load(content)
    const tokens = counter.total(content)
    const cachedTokens = counter.total(content.slice(0, sharedPrefix(previous, content, sameContent)))
    const request: Request = {
      index,
      message: at,
      tokens,
      cachedTokens,
      cacheExpired: now - (times[index - 1] ?? now) > CACHE_MILLIS,
      compacted,
      lostNames: edited ? yield* absentFrom(content, names) : [],
      missingLines: edited ? yield* absentFrom(content, lines) : [],
      error: Exit.isFailure(exit) ? describe(Cause.squash(exit.cause)) : undefined
    }
    timeline.push(request)
    if (request.cacheExpired) expiredTokens += cachedTokens
    if (index >= steps.length - lastTenth) shares += yield* shareInView(content, probes)
    const cost = prices.cacheRead * cachedTokens + prices.cacheWrite * (tokens - cachedTokens) + summaries.cost
    const rereads = Number(request.missingLines.length > 0)
    scores.push({
      ...total([]),
      requests: 1,
      cost,
      bill: cost + rereads * (prices.cacheRead * tokens + prices.input * REREAD_TOKENS),
      names: names.length,
      namesLost: request.lostNames.length,
      stepsRepeatingText: Number(lines.length > 0),
      stepsMissingText: rereads,
      overBudget: Number(tokens > budget),
      invalid: Number(invalid),
      rewrites: Number(compacted),
      summaryCalls: summaries.calls,
      failures: Number(Exit.isFailure(exit))
    })
    if (onRequest !== undefined) yield* onRequest(request, sent, history)
    yield* yieldToEventLoop
    previous = content
    appended = at
  }
  const sums = total(scores)
  const billWithExpiry = sums.bill + (prices.cacheWrite - prices.cacheRead) * expiredTokens
  const replay: Replay = {
    ...sums,
    ...(firstTime !== undefined && { billWithExpiry, timedRuns: 1 }),
    ...(lastTenth > 0 && { factsInView: shares / lastTenth, probedRuns: 1 }),
    timeline
  }
  return replay
})
