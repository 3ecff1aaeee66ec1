import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Budget from "../Budget.js"
import { applyCut, type Cut, firstRequest, isRequest, kindOf, type Messages, summaryIn, tailStart } from "../Edit.js"
import type { ModelApiError } from "../internal/base/errors.js"
import * as Options from "../internal/base/options.js"
import { markOf, withMark } from "../internal/history/marks.js"
import { tailRule } from "../internal/measure/budgets.js"
import type { StrategyContext } from "../internal/strategy/context.js"
import { make } from "../internal/strategy/make.js"
import type { Strategy } from "../internal/strategy/Strategy.js"
import type { SummaryOptions } from "../internal/strategy/summary.js"
import { KEPT_TURNS, PLACEHOLDER, SUMMARY_LABEL } from "../internal/summary/prompts.js"
import type { Summarizer } from "../internal/summary/service.js"
import { capped, planKeptTurns } from "./keptTurns.js"
import { nearlyFull } from "./defaultTrigger.js"
import { planCutWithNotes, withoutPastNote } from "./pastRequests.js"

export interface SummarizeOptions extends SummaryOptions {
  /** The tail to keep. Default 20 messages. */
  readonly keep?: Budget.Budget | undefined
  /** Whether the opening request stays, marked as past once its reply has gone. Default true. */
  readonly preserveFirstUserMessage?: boolean | undefined
  /** Keeps the newest user turns of the summarised part, charged to `keep`, in place of the first. Default false. */
  readonly keepUserMessages?: boolean | undefined
  /** The most text that each kept turn holds. Default 20,000. */
  readonly keepUserMessagesMaxChars?: number | undefined
  /** Whether to leave a note of how much went. Default false. */
  readonly receipts?: boolean | undefined
}

/** A trigger that still fires after a summary would buy another on every request. Wait for this share to be new. */
const WORTH_UPDATING = 0.1

/** A first summary needs less: enough tokens that a model can be expected to write fewer. */
const WORTH_STARTING = 400

const isWorthwhile = (messages: Messages, cut: Cut, { cause, meter }: StrategyContext): boolean => {
  const news = meter.counter.total(cut.dropped)
  const earlier = summaryIn(cut.records)
  if (earlier === undefined) {
    if (news <= meter.counter.text(SUMMARY_LABEL)) return false
    // Under a large system prompt the trigger fires while there is still next to nothing to summarise.
    if (news >= WORTH_STARTING || meter.counter.total(cut.system) <= meter.window.tokens / 2) return true
  } else if (cut.dropped.length === 0) return false
  const size = meter.size(messages)
  // Past the window even a little helps, if it is enough to get back under.
  const rescues = size > meter.window.tokens && size - news <= meter.window.tokens
  return cause !== "trigger" || rescues || news >= WORTH_UPDATING * size
}

/** After a summary that came out no smaller, the next waits until there is this many times as much to summarise. */
const RETRY_GROWTH = 1.5

/** Whether the request can go out as it is, and nothing else would be tried in place of a summary. */
const canWait = (messages: Messages, { cause, hasFallback, meter }: StrategyContext): boolean =>
  cause === "trigger" && !hasFallback && meter.size(messages) <= meter.window.tokens

const wasJustTried = ({ dropped }: Cut, { meter }: StrategyContext): boolean => {
  const tokens = meter.counter.total(dropped)
  return dropped.some((message) => tokens < RETRY_GROWTH * (markOf(message).notSmaller ?? 0))
}

/** The same history for the model. The attempt is a mark in it, so that a chat which is loaded again knows of it too. */
const withAttempt = (messages: Messages, { dropped }: Cut, { meter }: StrategyContext): Messages =>
  messages.map((message) =>
    message === dropped[0] ? withMark(message, { notSmaller: meter.counter.total(dropped) }) : message
  )

/**
 * Replaces the old steps with one summary, and keeps the tail. A summary that is blank, cut off, a tool call or no
 * smaller than what it replaces is a `ModelApiError`, and the history stays as it was. One that is no smaller fails no
 * request that still fits, unless there is a fallback to run. It is due over 0.85 of the window.
 *
 * @example
 * ```ts
 * import { Budget, Strategy } from "effect-compaction"
 *
 * Strategy.summarize({ keep: Budget.tokens(20_000), keepUserMessages: true, receipts: true })
 * ```
 */
export const summarize = (options: SummarizeOptions = {}): Strategy<ModelApiError, Summarizer> => {
  Options.checkOptions("Strategy.summarize", options, {
    keep: tailRule,
    prompt: Options.rule(`text that contains ${PLACEHOLDER}`, (v) => typeof v === "string" && v.includes(PLACEHOLDER)),
    instructions: Options.text,
    toolResultMaxChars: Options.rule("an integer ≥ 0, or null", (v) => v === null || Options.integer(0).accepts(v)),
    incremental: Options.boolean,
    preserveFirstUserMessage: Options.boolean,
    keepUserMessages: Options.boolean,
    keepUserMessagesMaxChars: Options.integer(1),
    bridgePrefix: Options.boolean,
    receipts: Options.boolean
  })
  const { keep = Budget.messages(20), keepUserMessagesMaxChars = 20_000, preserveFirstUserMessage = true } = options

  /** The cut, and what the summariser reads: a kept turn that had to be shortened is read in full. */
  const plan = (
    messages: Messages,
    { ceiling, meter }: StrategyContext
  ): { readonly cut: Cut; readonly read: Messages } => {
    const earliest = ceiling === Infinity ? 0 : tailStart(messages, meter.roomIn(ceiling) / 2, meter.counter.message)
    const { kept, start } = options.keepUserMessages
      ? planKeptTurns(
          messages,
          keep,
          keepUserMessagesMaxChars,
          meter,
          earliest,
          ceiling === Infinity ? ceiling : meter.roomIn(ceiling) / 4
        )
      : {
          start: Math.max(earliest, meter.tailStart(messages, keep)),
          kept: firstRequest(messages, preserveFirstUserMessage)
        }
    const cut = planCutWithNotes(messages, start, kept)
    // The requests that stay are read too, since they say what the removed work was for.
    const others = new Set([cut.system, cut.records, cut.pins].flat())
    const read = messages
      .slice(0, start)
      .flatMap((message) => (others.has(message) || kindOf(message) === "pin" ? [] : withoutPastNote(message)))
    if (!options.keepUserMessages) return { cut, read }
    const current = messages.findLast(isRequest)
    const requests = cut.requests.map((turn) => (turn === current ? turn : capped(turn, keepUserMessagesMaxChars)))
    return { cut: { ...cut, requests }, read }
  }

  return make(
    "summarize",
    Effect.fnUntraced(function* (prompt: Prompt.Prompt, context: StrategyContext) {
      const messages = prompt.content
      const { cut, read } = plan(messages, context)
      if (!isWorthwhile(messages, cut, context)) return prompt
      const mayWait = canWait(messages, context)
      if (mayWait && wasJustTried(cut, context)) return prompt
      const { counter } = context.meter
      const earlier = summaryIn(cut.records)
      const freed = counter.total(messages) - counter.total(applyCut(cut))
      const request = {
        ...options,
        earlier,
        maxTokens: freed + (earlier ? counter.message(earlier) : 0),
        notice: options.keepUserMessages ? KEPT_TURNS : undefined
      }
      const written = yield* Effect.catchIf(
        context.summarize(read, request),
        (error) => mayWait && error._tag === "ModelApiError" && error.reason === "not-smaller",
        (error) => Effect.sync(() => void context.reportError(error))
      )
      if (written === undefined) return Prompt.fromMessages(withAttempt(messages, cut, context))
      const { by, message: summary } = written
      const summarised = applyCut(cut, [summary])
      if (!options.receipts) return Prompt.fromMessages(summarised)
      // A receipt must not cost the summary that was paid for.
      const receipted = applyCut(cut, [summary, yield* context.receipt(cut, by)])
      return Prompt.fromMessages(counter.total(receipted) > counter.total(messages) ? summarised : receipted)
    }),
    { trigger: nearlyFull, onlyIfSmaller: true }
  )
}
