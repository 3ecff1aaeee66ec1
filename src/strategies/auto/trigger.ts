/** When `auto` compacts. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Budget } from "../../Budget.js"
import type { Messages } from "../../Edit.js"
import { sumOf } from "../../internal/base/collections.js"
import { memo } from "../../internal/base/memo.js"
import { charsOf } from "../../internal/history/historyFacts.js"
import { markOf, notesIn } from "../../internal/history/marks.js"
import { charsOfMessage } from "../../internal/history/messageFacts.js"
import { type Message, textOfPart } from "../../internal/history/parts.js"
import { isNote } from "../../internal/history/pins.js"
import type { Meter } from "../../internal/measure/Meter.js"
import { cacheMillisOf } from "../../internal/providers/request.js"
import type { Trigger } from "../../internal/strategy/Strategy.js"
import { budgetOf, roomOf } from "./budget.js"
import { newestSizeOf } from "./compact.js"
import { breakdownOf, leastTrigger, thresholdsOf } from "./thresholds.js"
import { rereadsIn } from "./rereads.js"
import { heldIn } from "./standInLog.js"

/** How far from the target to the trigger the steps must be, for a compaction that costs no cache. */
const WHEN_CACHE_IS_GONE = 0.3

const lengthOf = memo((message: Message): number =>
  message.role === "system" ? message.content.length : charsOfMessage(message)
)

/** The history up to an anchor has not been counted, so its size is shared out by length. */
const measured = (budget: Budget | undefined, messages: Messages, meter: Meter) => {
  const size = meter.size(messages)
  const anchored = meter.anchorIn(messages)
  const overhead = anchored?.intact ? Math.min(size, anchored.anchor.overhead) : meter.sizeOf(0)
  const perChar = (size - overhead) / Math.max(1, sumOf(messages, lengthOf))
  const breakdown = breakdownOf(messages, (message) => perChar * lengthOf(message))
  const reread =
    perChar * sumOf(rereadsIn(messages, notesIn(messages, "digest").at(-1)), (part) => textOfPart(part).length)
  const seen = breakdown.steps - perChar * newestSizeOf(messages, lengthOf)
  return { seen, ...breakdown, ...thresholdsOf(breakdown, budgetOf(budget, meter) - overhead, reread) }
}

export const isOverBudget = (budget: Budget | undefined, messages: Messages, meter: Meter): boolean => {
  if (meter.size(messages) <= budgetOf(budget, meter)) return false
  const weigh = meter.counter.message
  return (
    meter.size(messages) >
    meter.sizeOf(roomOf(budget, meter, breakdownOf(messages, weigh).fixed, newestSizeOf(messages, weigh)))
  )
}

/**
 * Thresholds depend on recent activity, so a history can exceed them right after a compaction. This stamp, on the newest
 * message of the log, prevents a second one.
 */
export const stampOf = (budget: Budget | undefined, messages: Messages, meter: Meter): string =>
  `${budgetOf(budget, meter)}/${charsOf(messages.filter((message) => !isNote(message)))}`

export const wasJustCompacted = (budget: Budget | undefined, messages: Messages, meter: Meter): boolean => {
  const log = notesIn(messages, "digest").at(-1)
  return (
    log !== undefined &&
    markOf(log).settled === stampOf(budget, messages, meter) &&
    !isOverBudget(budget, messages, meter)
  )
}

export const triggerFor = (budget: Budget | undefined): Trigger<never, never> => {
  /** When each history's last message was sent. A caller of `prepare` has no response that says so. */
  const sentAt = new WeakMap<Message, number>()

  /** With the cache gone, the next request pays for all that it holds, so a compaction costs nothing more. */
  const isCacheGone = (messages: Messages, { request }: Meter, now: number): boolean => {
    const reply = messages.findLastIndex(({ role }) => role === "assistant")
    const last = messages.at(-1)
    const times = [
      last && sentAt.get(last),
      reply > 0 && (markOf(messages[reply]!).at ?? sentAt.get(messages[reply - 1]!))
    ]
    const known = times.filter((time) => typeof time === "number")
    if (last !== undefined) sentAt.set(last, now)
    return known.length > 0 && now - Math.max(...known) > (request.cacheMillis ?? cacheMillisOf())
  }

  const isDue = (messages: Messages, meter: Meter, isFree: boolean): boolean => {
    const size = meter.size(messages)
    const limit = budgetOf(budget, meter)
    if (size <= leastTrigger(limit) / 2) return false
    if (isOverBudget(budget, messages, meter)) return true
    if (size > limit) return false
    if (wasJustCompacted(budget, messages, meter)) return false
    const { seen, steps, target, trigger } = measured(budget, messages, meter)
    // The records that gave way to a large step come back once the model has seen it.
    if (seen > limit / 2 && notesIn(messages, "digest").some((log) => heldIn(log).length > 0)) return true
    return steps > (isFree ? target + WHEN_CACHE_IS_GONE * (trigger - target) : trigger)
  }

  return {
    explicit: false,
    reads: "measures",
    fires: (messages, { meter }) =>
      Effect.map(Clock.currentTimeMillis, (now) => isDue(messages, meter, isCacheGone(messages, meter, now))),
    isOver: (messages, meter) => isDue(messages, meter, false),
    mustRun: (messages, meter) => isOverBudget(budget, messages, meter)
  }
}
