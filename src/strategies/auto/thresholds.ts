/**
 * The sizes between which `auto` keeps a history.
 *
 * A cached token costs a tenth of a new one on every request, and an edit pays for what it keeps all over again. So it is
 * cheapest to compact well before the budget, and far down. Both thresholds rise while the run is taking in a lot, since it
 * is about to use what it has just read, and while it is writing files, since it will go back to them. The constants
 * come from replays: see `docs/measuring.md`.
 */
import { isClientCall, isRecord, isRequest, kindOf, type Messages, partsOf } from "../../Edit.js"
import { memo } from "../../internal/base/memo.js"
import { pinKeyOf } from "../../internal/history/messageFacts.js"
import type { Message } from "../../internal/history/parts.js"
import { subjectOf } from "../../internal/history/stringsInParts.js"

/** What a history is made of, in the units of whatever weighed it. */
export interface SizeBreakdown {
  /** System messages, pins, an opening request that stands before the records, and the current request. */
  readonly fixed: number
  /** The summary and the log. */
  readonly records: number
  /** Everything else. */
  readonly steps: number
  /** The steps, each counting for less the more have followed it. */
  readonly recent: number
  /** The messages that call a tool on a file, likewise but fading slowly. They are large when the agent is writing. */
  readonly written: number
  readonly hasTools: boolean
}

const categoryOf = memo((message: Message) => {
  if (message.role === "system" || kindOf(message) === "pin") return "pinned"
  if (isRecord(message)) return "record"
  if (message.role !== "assistant") return isRequest(message) ? "request" : message.role
  return partsOf(message).some((part) => isClientCall(part) && subjectOf(part)) ? "call on a file" : "reply"
})

export const breakdownOf = (messages: Messages, weigh: (message: Message) => number): SizeBreakdown => {
  let [pinned, request, records, steps, recent, written, hasTools] = [0, 0, 0, 0, 0, 0, false]
  const keyed = new Map<string | undefined, number>()
  for (const message of messages) {
    const [weight, category] = [weigh(message), categoryOf(message)]
    if (category === "pinned") {
      // A pin that this one replaces can go, like a step.
      const key = pinKeyOf(message)
      const replaced = keyed.get(key) ?? 0
      if (key !== undefined) keyed.set(key, weight)
      pinned += weight - replaced
      steps += replaced
    } else if (category === "record") [pinned, request, records] = [pinned + request, 0, records + weight]
    else {
      // The request before this one is no longer the current one.
      const added = category === "request" ? request : weight
      if (category === "request") request = weight
      if (message.role === "assistant") [recent, written] = [0.9 * recent, 0.99 * written]
      steps += added
      recent += added
      if (category === "call on a file") written += weight
      hasTools ||= category === "tool"
    }
  }
  return { fixed: pinned + request, records, steps, recent, written, hasTools }
}

export interface Thresholds {
  /** The size of the steps at which to compact, and the size to bring them to. */
  readonly trigger: number
  readonly target: number
}

/** Below this much room, saving is not worth forgetting, and all of the room is used. */
const SMALL_ROOM = 16_000
const USUAL_ROOM = 60_000

/** The least size of the steps at which `auto` can be due before it is over its budget. */
export const leastTrigger = (free: number): number => Math.max(0.3 * free, Math.min(free, SMALL_ROOM))

/** `reread` is the size of the results that the agent has had to fetch again. */
export const thresholdsOf = (
  { fixed, recent, written }: Pick<SizeBreakdown, "fixed" | "recent" | "written">,
  room: number,
  reread: number
): Thresholds => {
  const free = Math.max(0, room - fixed)
  const writing = 0.3 * Math.min(1.5, free / USUAL_ROOM) * written
  return {
    trigger: leastTrigger(free) + 1.2 * recent + writing + 2 * reread,
    target: Math.max(0.04 * free, Math.min(free, SMALL_ROOM) / 4) + 0.6 * recent + writing + reread
  }
}

/**
 * The most that the log and the summary take of the `free` room. A run says as much whatever its budget, so a small one
 * gives them a larger share. Without tools there is only what was said, which the log holds more tightly than messages do.
 */
export const logShareOf = (free: number, hasTools: boolean): number => {
  const growth = Math.min(2, free / USUAL_ROOM) ** 0.3
  const share = hasTools ? Math.min(0.45 * free, 17_000 * growth) : Math.min(0.6 * free, 24_000 * growth)
  // In a tiny budget that would hold no more than a label.
  return Math.max(share, Math.min(0.6 * free, 250))
}
