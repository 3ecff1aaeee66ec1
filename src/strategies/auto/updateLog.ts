/**
 * Keeps the log up to date. Each compaction appends one message, so the provider's cache keeps what came before. When
 * the log outgrows its share it is folded into one shorter message, and a summariser reads what it has not read yet.
 */
import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { isRecord, isRequest, kindOf, type Messages, partsOf, summaryIn, textOfMessage } from "../../Edit.js"
import { runYielding, yieldIfMany } from "../../internal/base/yielding.js"
import { isSummaryOrLog, type Mark, markOf, note, notesIn, withMark } from "../../internal/history/marks.js"
import { type Message, userText } from "../../internal/history/parts.js"
import { stringsOf } from "../../internal/history/stringsInParts.js"
import { isNote } from "../../internal/history/pins.js"
import type { StrategyContext } from "../../internal/strategy/context.js"
import { Summarizer, type Service } from "../../internal/summary/service.js"
import { EntryWriter } from "./logEntries.js"
import { type Entry, isLogText, LABELS, parseLog, renderLog } from "./logFormat.js"
import { lostNames } from "./lostNames.js"
import { sizeOfEntries, shrinkLog } from "./shrinkLog.js"
import { unrecorded } from "./unrecordedSteps.js"

export interface LogOptions {
  /** The most tokens that the log takes, with any summary. */
  readonly share: number
  readonly summary?: SummaryPlan | undefined
  /** The opening request, if it stays before the records, so that the log need not hold all of it. */
  readonly kept?: Message | undefined
}

export interface SummaryPlan {
  readonly summarizer: Service
  readonly maxTokens: number
  /** The tokens of unread log that are worth a call. */
  readonly after: number
}

/** A fold leaves this much of the share, so that the next few compactions only append. */
const FOLDED_SHARE = 0.7
/** The most that one compaction adds in names that would otherwise be lost. */
const MOST_NAME_TOKENS = 1000
/** While a summariser keeps failing, what it has yet to read is kept up to this many times the usual amount. */
const MOST_UNREAD = 4

const entriesIn = (logs: Messages): Array<Entry> => logs.flatMap((log) => parseLog(textOfMessage(log)))

/** A folded message holds in its mark whatever the summariser has yet to read. An appended one is all unread. */
const unreadIn = (logs: Messages): Array<Entry> =>
  logs.flatMap((log) => {
    const { unread = textOfMessage(log) } = markOf(log)
    return typeof unread === "string" && unread !== "" ? parseLog(unread) : []
  })

const asMessages = (entries: ReadonlyArray<Entry>): Messages =>
  entries.flatMap(({ kind, text, tool }, at): Messages => {
    if (kind === "user") return [userText(text)]
    if (kind === "note") return [note("digest", text)]
    if (kind === "reply" || kind === "narration")
      return [Prompt.makeMessage("assistant", { content: [Prompt.makePart("text", { text })] })]
    if (kind !== "call") return []
    const [common, next] = [{ id: `call_${at}`, name: tool!, providerExecuted: false }, entries[at + 1]]
    const isFailure = next?.kind === "failure"
    const result = isFailure || next?.kind === "result" ? next.text : "…"
    return [
      Prompt.makeMessage("assistant", { content: [Prompt.makePart("tool-call", { ...common, params: text })] }),
      Prompt.makeMessage("tool", { content: [Prompt.makePart("tool-result", { ...common, result, isFailure })] })
    ]
  })

/** A summary is a bonus: if the call fails, the log stands, and the next call reads the same entries. */
const summarise = (
  unread: ReadonlyArray<Entry>,
  earlier: Message | undefined,
  plan: SummaryPlan,
  context: StrategyContext
) =>
  context.summarize(asMessages(unread), { earlier, maxTokens: plan.maxTokens, toolResultMaxChars: null }).pipe(
    Effect.provideService(Summarizer, plan.summarizer),
    Effect.match({
      onSuccess: ({ message }): Message | undefined => message,
      onFailure: (error) => void context.reportError(error)
    })
  )

/** One message of at most `room` tokens with the best of the entries, or nothing if not even a label fits. */
export const writeLog = Effect.fnUntraced(function* (
  entries: ReadonlyArray<Entry>,
  room: number,
  pointer: string | undefined,
  { meter: { counter } }: StrategyContext
) {
  const label = withPointer(room < 8 * counter.text(LABELS.first) ? LABELS.short : LABELS.first, pointer)
  // A text can count as more than its pieces do.
  for (let left = room - counter.text(label); left >= 0; left -= Math.max(1, left / 20)) {
    const log = note("digest", renderLog(label, yield* runYielding(() => shrinkLog(entries, left, counter.text))))
    yield* counter.load([log])
    if (counter.message(log) <= room) return log
  }
  return undefined
})

const withPointer = (label: string, pointer: string | undefined): string =>
  pointer === undefined ? label : `${label}\n[These messages are ${pointer}.]`

/** The summary and the log after an edit from `before` to `after`. The newest message's mark says what is recorded. */
export const updateLog = Effect.fnUntraced(function* (
  before: Messages,
  after: Messages,
  { kept, share, summary: plan }: LogOptions,
  context: StrategyContext
) {
  const { counter } = context.meter
  const [logs, earlierSummary] = [notesIn(before, "digest"), summaryIn(before)]
  const { recorded, steps } = unrecorded(before, after, logs.at(-1))
  const old = entriesIn(logs)
  yield* yieldIfMany(before)

  const writer = new EntryWriter(old)
  const request = before.findLastIndex(isRequest)
  const opening = old.length === 0 && kept === undefined ? steps.find(isRequest) : undefined
  yield* runYielding(() =>
    writer.add(steps, opening, new Set([before[request], before[request - 1]].filter((each) => each !== kept)))
  )
  const shown = [
    ...after.flatMap((each) =>
      each.role === "system" ? each.content : kindOf(each) === "digest" ? [] : partsOf(each).flatMap(stringsOf)
    ),
    ...[...old, ...writer.entries].map(({ text }) => text)
  ]
  const names = yield* runYielding(() =>
    lostNames(before, after, shown, Math.min(MOST_NAME_TOKENS, share / 12), counter.text)
  )
  const news: ReadonlyArray<Entry> = names === "" ? writer.entries : [...writer.entries, { kind: "names", text: names }]

  const label = withPointer(logs.length === 0 ? LABELS.first : LABELS.next, yield* context.archive(steps))
  const sizeOfAll = (entries: ReadonlyArray<Entry>) => runYielding(() => sizeOfEntries(entries, counter.text))
  const finish = (summary: Message | undefined, messages: Messages, mark?: Mark): Messages => [
    ...(summary ? [summary] : []),
    ...messages.map((log, at) => (at === messages.length - 1 ? withMark(log, { recorded, ...mark }) : log))
  ]

  const sizeOf = (message: Message | undefined): number => (message ? counter.message(message) : 0)
  const size = counter.total(logs) + counter.text(label) + (yield* sizeOfAll(news))
  const isOver = size + (plan ? sizeOf(earlierSummary) : 0) > share
  const mayBeDue = plan !== undefined && (isOver || plan.after === 0 || logs.some((log) => markOf(log).unread))
  const allUnread = [...unreadIn(logs), ...news]
  const isDue = mayBeDue && allUnread.length > 0 && (yield* sizeOfAll(allUnread)) >= plan.after
  if (!isOver && !isDue && logs.every((log) => isLogText(textOfMessage(log)))) {
    return finish(earlierSummary, news.length === 0 ? logs : [...logs, note("digest", renderLog(label, news))])
  }

  const written = isDue ? yield* summarise(allUnread, earlierSummary, plan, context) : undefined
  const summary = written ?? earlierSummary
  const mostUnread = plan && !written ? MOST_UNREAD * Math.max(share, plan.after) : 0
  const unread = mostUnread === 0 ? [] : yield* runYielding(() => shrinkLog(allUnread, mostUnread, counter.text))
  const room = (isOver ? FOLDED_SHARE : 1) * share - (plan ? sizeOf(summary) : 0)
  const pointer = yield* context.archive([...before.filter(isRecord), ...steps])
  const folded = yield* writeLog([...old, ...news], Math.max(room, share / 3), pointer, context)
  return finish(summary, folded ? [folded] : [], { unread: unread.length === 0 ? "" : renderLog(LABELS.next, unread) })
})

/** The history with these records after its system prompt and its leading pins, and `opening` if it leads too. */
export const withRecords = (messages: Messages, records: Messages, opening?: Message): Messages => {
  const isReplaced = (message: Message) =>
    isSummaryOrLog(message) || (kindOf(message) === "filler" && records.length > 0)
  const rest = messages.filter((message) => !isReplaced(message))
  // A note changes each time, so it follows the log, which stays cached.
  const body = rest.findIndex(
    (message) => isNote(message) || (message.role !== "system" && kindOf(message) !== "pin" && message !== opening)
  )
  const at = body < 0 ? rest.length : body
  return [...rest.slice(0, at), ...records, ...rest.slice(at)]
}
