import * as Effect from "effect/Effect"
import type { CompactionError } from "../base/errors.js"
import type { Cut } from "../history/cut.js"
import type { Message, Messages, Part, Placed } from "../history/parts.js"
import type { Meter } from "../measure/Meter.js"
import { labelOf } from "../report/errorLabel.js"
import type { Summarizer, SummaryError } from "../summary/service.js"
import { pointerToAll } from "./recallPointers.js"
import { writeReceipt } from "./receipt.js"
import type { Run } from "./runState.js"
import { shorten, type ShortenMark } from "./shorten.js"
import type { Strategy } from "./Strategy.js"
import { type SummaryRequest, writeSummaryRecord, type WrittenSummary } from "./summary.js"

/** What a strategy knows of the compaction that it is part of, and what it can ask for. */
export interface StrategyContext {
  /** A trigger fired, a caller asked, or the request is over the provider's limit. */
  readonly cause: "trigger" | "manual" | "overflow"
  /** What the caller said must not be lost. */
  readonly focus: string | undefined
  /** The size to aim for, in tokens, if a combinator, a caller or an overflow set one. */
  readonly target: number | undefined
  /**
   * The size that the result must be under, whatever the strategy's own options say, or `Infinity`. In a manual
   * compaction it is no reason to cut the newest step or to fail.
   */
  readonly ceiling: number
  /** Measures the request under way, with its tools, its model and the provider's last count. */
  readonly meter: Meter
  /** Whether `orElse` or `fallback` has another strategy to run if this one fails. */
  readonly hasFallback: boolean
  /** Whether the `whenOver` trigger that started this compaction would fire on these messages too. */
  readonly staysDue: (messages: Messages) => boolean

  /**
   * Has the `Summarizer` read these messages, in chunks if need be, and gives the summary as a record to put in the
   * history. It fails if the summary is blank, cut off, or not under `maxTokens`.
   */
  readonly summarize: (
    messages: Messages,
    options?: SummaryRequest
  ) => Effect.Effect<WrittenSummary, SummaryError, Summarizer>
  /**
   * A smaller form of a part, marked as such, or nothing if it is no smaller. `rewrite` gets the text that tells the
   * model where to find the original, which is empty if it cannot. A result that the model has not seen may be
   * shortened in this way and no other.
   */
  readonly shorten: (placed: Placed, rewrite: (pointer: string) => Part, mark?: ShortenMark) => Placed | undefined
  /** The words that tell the model where to find these messages once they are removed, if it can. */
  readonly archive: (messages: Messages) => Effect.Effect<string | undefined>
  /** A record of how much a cut removed. `summaryBy` is who summarised it, if anyone did. */
  readonly receipt: (cut: Cut, summaryBy?: string) => Effect.Effect<Message>

  /** Runs another strategy as part of this one, whatever its trigger says. `ceiling` replaces this one's. */
  readonly run: <E, R>(
    strategy: Strategy<E, R>,
    messages: Messages,
    ceiling?: number
  ) => Effect.Effect<Messages, E | CompactionError, R>
  /** Lists an error that the strategy recovered from in the report. */
  readonly reportError: (error: unknown) => void
  /** Says in the report that the result is still too large. */
  readonly reportOverTarget: () => void
}

/** The ceiling for a strategy whose result gets a record added. A manual compaction leaves that up to a third of its own. */
export const ceilingBeforeRecord = ({ cause, ceiling }: StrategyContext, recordTokens: number): number =>
  cause === "manual" && ceiling < Infinity ? ceiling - Math.min(recordTokens, Math.floor(ceiling / 3)) : ceiling

export const strategyContextOf = (name: string, run: Run): StrategyContext => {
  const { cause, ceiling, findings, focus, meter } = run
  const target = Math.min(run.target, ceiling)
  return {
    cause,
    focus,
    target: target === Infinity ? undefined : target,
    ceiling,
    meter,
    hasFallback: run.hasFallback === true,
    staysDue: (messages) => !run.isDecided && (run.isOver?.(messages, meter) ?? false),
    summarize: (messages, options = {}) => writeSummaryRecord(messages, options, run),
    shorten: (placed, rewrite, mark = {}) => shorten(placed, rewrite, mark, run),
    archive: (messages) => pointerToAll(messages, run),
    receipt: (cut, summaryBy) => writeReceipt(name, cut, run, summaryBy),
    run: (strategy, messages, inner = ceiling) => {
      const own = messages.slice()
      return Effect.map(strategy.apply(own, { ...run, ceiling: inner }), (after) => (after === own ? messages : after))
    },
    reportError: (error) => void findings.errors.push(labelOf(error)),
    reportOverTarget: () => void (findings.overTarget = true)
  }
}
