import type * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { kindOf, markOf, note, summaryIn } from "../history/marks.js"
import { type Message, type Messages, textOfMessage } from "../history/parts.js"
import { familyOf } from "../providers/modelId.js"
import { rejected } from "../summary/failure.js"
import { capOf } from "../summary/limits.js"
import { withAccounting } from "../summary/callAccounting.js"
import { BRIDGE, SUMMARY_LABEL, wordingFor } from "../summary/prompts.js"
import { Summarizer } from "../summary/service.js"
import { writeSummary } from "../summary/writeInChunks.js"
import type { Run } from "./runState.js"

export interface SummaryOptions {
  /** The template. `{messages}` is replaced, literally, by the transcript. */
  readonly prompt?: string | undefined
  /** The summariser's system text. */
  readonly instructions?: string | undefined
  /** The most of each tool result that the summariser reads, as a head and a tail. Default 500; `null` for all. */
  readonly toolResultMaxChars?: number | null | undefined
  /** Whether an earlier summary is updated, and not summarised again. Default true. */
  readonly incremental?: boolean | undefined
  /** Whether to say so when a model of another family wrote the summary. Default false. */
  readonly bridgePrefix?: boolean | undefined
}

export interface SummaryRequest extends SummaryOptions {
  /** The summary that the new one replaces. Default: the one among the messages, if any. */
  readonly earlier?: Message | undefined
  /** The size that the record must be under, and from which the length to ask for is worked out. Default: that of the messages and the earlier summary. */
  readonly maxTokens?: number | undefined
  /** A line to add to the record's label. */
  readonly notice?: string | undefined
}

export interface WrittenSummary {
  /** The record. */
  readonly message: Message
  /** The family of the model that wrote it, `unknown`, or `rule` for no model. */
  readonly by: string
}

/** A summary record with this text. */
export const summaryRecord = (text: string, notices: ReadonlyArray<string> = []): Prompt.UserMessage => {
  const label = `${[SUMMARY_LABEL, ...notices].join("\n")}\n`
  return note("summary", label + text, { bodyAt: label.length })
}

export const writeSummaryRecord = Effect.fnUntraced(function* (read: Messages, options: SummaryRequest, run: Run) {
  const summarizer = yield* Summarizer
  const { counter, window } = run.meter
  const earlier = options.earlier ?? summaryIn(read)
  const updates = earlier !== undefined && options.incremental !== false
  // A stored warning was about one request, and would go on saying "stop" from inside a summary.
  const news = read.filter((message) => kindOf(message) !== "warning" && message !== earlier)
  const { maxTokens = counter.total(earlier ? [earlier, ...news] : news) } = options
  const notices = options.notice ? [options.notice] : []
  const label = counter.message(summaryRecord("", options.bridgePrefix ? [BRIDGE, ...notices] : notices))
  const room = Math.max(1, Math.floor(Math.min(capOf(summarizer), maxTokens - label - 1)))
  const { modelId, text } = yield* writeSummary(
    withAccounting(summarizer),
    {
      messages: earlier === undefined || updates ? news : [earlier, ...news],
      previous: updates ? textOfMessage(earlier).slice(markOf(earlier).bodyAt) : undefined,
      ...wordingFor(options, room),
      maxTokens: room,
      resultChars: options.toolResultMaxChars === undefined ? 500 : options.toolResultMaxChars,
      focus: run.focus,
      window: window.tokens
    },
    counter.text
  )

  const family = modelId === undefined ? undefined : familyOf(modelId)
  const bridged = options.bridgePrefix && family && window.model && family !== familyOf(window.model)
  const message = summaryRecord(text, bridged ? [BRIDGE, ...notices] : notices)
  yield* counter.load([message])
  if (counter.message(message) >= maxTokens) return yield* Effect.fail(rejected("not-smaller"))
  const written: WrittenSummary = { message, by: summarizer.usesModel ? (family ?? "unknown") : "rule" }
  return written
})
