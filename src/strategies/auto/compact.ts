/** One compaction of `auto`. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Budget from "../../Budget.js"
import { isRecord, isRequest, keepOpening, kindOf, type Messages, newestStep, planCut } from "../../Edit.js"
import { sumOf } from "../../internal/base/collections.js"
import { yieldIfMany } from "../../internal/base/yielding.js"
import { isSummaryOrLog, notesIn, withMark } from "../../internal/history/marks.js"
import type { Message } from "../../internal/history/parts.js"
import { withoutReplacedPins } from "../../internal/history/pins.js"
import type { Meter } from "../../internal/measure/Meter.js"
import type { StrategyContext } from "../../internal/strategy/context.js"
import { Summarizer } from "../../internal/summary/service.js"
import { truncateResultsFirst } from "../truncateNewest.js"
import { roomOf } from "./budget.js"
import type { KeepTools } from "./keptTools.js"
import { breakdownOf, thresholdsOf, logShareOf } from "./thresholds.js"
import { type SummaryPlan, updateLog, withRecords } from "./updateLog.js"
import { rereadMarks, rereadsIn } from "./rereads.js"
import { standInLog, withHeldRecords } from "./standInLog.js"
import { keepWorkingSteps, keptResults } from "./stepsToKeep.js"

export interface AutoOptions {
  /**
   * The size that no request exceeds. The default is 0.85 of what the window leaves after room for the reply, at most
   * 200,000 tokens, and under any dearer price tier. A smaller budget costs less and forgets more. One in bytes or
   * messages applies on top of the default.
   */
  readonly budget?: Budget.Budget | undefined
  /**
   * The tools whose calls stay whole with their results, within a quarter of the budget. By default those whose names
   * say that they ask the user or load a skill keep `all`, and to-do lists and plans the `latest`.
   */
  readonly keepTools?: KeepTools | undefined
  /** False never calls a model. Default true: a `Summarizer`, if there is one, reads the log before it is shortened. */
  readonly summarize?: boolean | undefined
}

/** After an overflow the ceiling is 0.6 of the provider's limit. A step that cannot shrink may take this multiple of it. */
const OVER_CEILING = 1.5
/** The share of the room that a step which had to be cut may fill. The estimate of such text can be well out. */
const CUT_SHARE = 0.85
/** The share of the room that is left free, so that the next compaction is some way off. */
const HEADROOM = 0.2
const KEPT_TOOLS_SHARE = 0.25
/** About how much of a run with tools reaches the log. */
const LOGGED_SHARE = 0.1
const LEAST_TO_SUMMARISE = 1000
const MOST_SUMMARY_TOKENS = 4000

/** A manual compaction aims for its target, but neither cuts the newest step nor fails to reach it. */
export const hardCeilingOf = ({ cause, ceiling }: StrategyContext): number => (cause === "manual" ? Infinity : ceiling)

/** The counted tokens of the newest step, less any request, which is counted as fixed. */
export const newestSizeOf = (messages: Messages, weigh: (message: Message) => number): number =>
  sumOf(messages.slice(newestStep(messages)), (each) =>
    each.role === "assistant" || each.role === "tool" ? weigh(each) : 0
  )

const summaryPlan = (options: AutoOptions, share: number, room: number, { cause }: StrategyContext) =>
  Effect.map(Effect.serviceOption(Summarizer), (found): SummaryPlan | undefined =>
    Option.isNone(found) || options.summarize === false
      ? undefined
      : {
          summarizer: found.value,
          maxTokens: Math.floor(Math.min(MOST_SUMMARY_TOKENS, 0.4 * share)),
          // Whoever asks for a compaction has chosen the moment, and may have a focus for the summary.
          after: cause === "manual" ? 0 : Math.max(share, Math.min(room / 4, 16_000), LEAST_TO_SUMMARISE)
        }
  )

const tokens = (amount: number): Budget.Budget => Budget.tokens(Math.max(1, Math.floor(amount)))

/** Cuts the newest step if it cannot be sent, leaving room for a short log. */
const withSendableStep = (messages: Messages, free: number, log: number, meter: Meter, context: StrategyContext) =>
  newestSizeOf(messages, meter.counter.message) > free
    ? context.run(truncateResultsFirst(tokens(CUT_SHARE * free - Math.min(log, free / 4))), messages)
    : Effect.succeed(messages)

/** The opening request, if it is a document too long for the log, and there is room for it to stay as it is. */
const longOpeningIn = (messages: Messages, most: number, room: number, { counter }: Meter): Message | undefined => {
  const first = messages.find((message) => isRequest(message) || isRecord(message))
  if (first === undefined || !isRequest(first) || counter.message(first) <= most) return undefined
  const rest = messages.filter((message) => message !== first)
  const needed = counter.message(first) + breakdownOf(rest, counter.message).fixed
  return needed <= 0.7 * room && needed + newestSizeOf(rest, counter.message) <= room ? first : undefined
}

/** The history with its records, which give way if they do not fit in `most`. */
const fitted = Effect.fnUntraced(function* (
  steps: Messages,
  records: Messages,
  most: number,
  opening: Message | undefined,
  context: StrategyContext
) {
  const left = most - context.meter.counter.total(steps)
  const fits = context.meter.counter.total(records) <= left
  return withRecords(steps, fits ? records : left < 1 ? [] : [yield* standInLog(records, left, context)], opening)
})

export const compact = Effect.fnUntraced(function* (options: AutoOptions, origin: Messages, context: StrategyContext) {
  const { meter } = context
  const { counter } = meter
  const before = withoutReplacedPins(withHeldRecords(origin))
  const { hasTools, records, steps: stepsSize, ...breakdown } = breakdownOf(before, counter.message)
  const newest = newestSizeOf(before, counter.message)
  const room = Math.min(
    roomOf(options.budget, meter, breakdown.fixed, newest),
    meter.roomIn(OVER_CEILING * hardCeilingOf(context))
  )
  const overflow = (messages: Messages) => Effect.fail(meter.overflow(messages, Math.round(meter.sizeOf(room))))

  const opening = longOpeningIn(before, logShareOf(room, hasTools) / 3, room, meter)
  const isPinned = (message: Message) => message === opening || message.role === "system" || kindOf(message) === "pin"
  const request = before.findLast(isRequest)
  const pinned = counter.total(before.filter(isPinned))
  const fixed = pinned + (request && request !== opening ? counter.message(request) : 0)
  if (fixed > room) return yield* overflow(origin)
  if (meter.sizeOf(fixed) > 0.7 * meter.sizeOf(room)) context.reportOverTarget()

  // What the rest may take afterwards. A large request must not cost the log what it holds, so its share ignores that.
  const freeAfter = (used: number) =>
    Math.max(0, Math.min((1 - HEADROOM) * (room - used), meter.roomIn(context.target ?? Infinity) - used))
  const free = freeAfter(fixed)
  const share = Math.min(logShareOf(room - pinned, hasTools), 0.75 * freeAfter(pinned))
  yield* yieldIfMany(before)
  const lastLog = notesIn(before, "digest").at(-1)
  const rereads = rereadsIn(before, lastLog)
  const kept = keptResults(before, options.keepTools, KEPT_TOOLS_SHARE * (room - fixed), context)
  const target = thresholdsOf({ ...breakdown, fixed }, room, sumOf(rereads, counter.part)).target + kept.tokens
  if (before === origin && stepsSize <= target && stepsSize + records <= free) return origin

  const logToBe = Math.min(share, records + (hasTools ? LOGGED_SHARE : 1) * stepsSize)
  const stepsRoom = Math.min(target, Math.max(free - logToBe, free / 4, Math.min(kept.tokens + newest, free)))
  const cut = (all: Messages, tail: number, keep: ReadonlySet<number>) =>
    planCut(all, tail, new Set([...keep, all.indexOf(opening!)]))
  const others = before.filter((message) => !isSummaryOrLog(message))
  const sendable = yield* withSendableStep(others, room - fixed, share, meter, context)
  let steps = yield* keepWorkingSteps(
    sendable,
    { cut, room: fixed + stepsRoom, whole: new Set([...kept.results, ...rereads]) },
    context
  )
  if (counter.total(steps) > room) steps = withoutOldRequests(steps)
  if (counter.total(steps) > room) return yield* overflow(steps)

  yield* yieldIfMany(before)
  const summary = yield* summaryPlan(options, share, room, context)
  const updated = yield* updateLog(before, steps, { share, summary, kept: opening }, context)
  const marked = updated.map((record, at) =>
    at < updated.length - 1 ? record : withMark(record, rereadMarks(before, steps, lastLog))
  )
  const most = Math.min(room - (HEADROOM / 2) * Math.max(0, room - fixed - newest), counter.total(origin))
  return keepOpening(origin, yield* fitted(steps, marked, most, opening, context))
})

/** Without any request but the current one before the newest step. */
const withoutOldRequests = (messages: Messages): Messages => {
  const [step, request] = [newestStep(messages), messages.findLastIndex(isRequest)]
  return messages.filter((message, at) => !isRequest(message) || at >= step || at === request)
}
