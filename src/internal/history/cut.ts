import { sameContent, sharedPrefix } from "./equal.js"
import { isRecord, isRequest, kindOf } from "./marks.js"
import { factsOf } from "./messageFacts.js"
import { bodyStart, type Message, type Messages } from "./parts.js"
import { currentPins } from "./pins.js"
import { stepStart, unseenFrom } from "./steps.js"

/**
 * What is left when the steps before a tail go.
 *
 * ```
 * before  system  U1 A T  pin  U2 A T A T | A T A T
 * after   system  records  pin  U1  U2    | A T A T
 * ```
 */
export interface Cut {
  readonly system: Messages
  /** The summary, digest and receipt of earlier compactions. */
  readonly records: Messages
  readonly pins: Messages
  /** The requests before the tail that stay. */
  readonly requests: Messages
  readonly dropped: Messages
  readonly tail: Messages
}

/**
 * The start of the newest step, which no cut removes. A trailing system message, pin or warning is no step of its own,
 * and a request that follows results before the model has seen them is one step with them.
 */
export const newestStep = (messages: Messages): number => {
  let unseen = unseenFrom(messages)
  while (unseen < messages.length && messages[unseen]!.role !== "tool") unseen++
  const last = messages.findLastIndex((message) => message.role !== "system" && kindOf(message) === undefined)
  let start = last + 1
  while (start > 0 && start > Math.min(last, unseen)) start = stepStart(messages, start - 1)
  return start
}

/**
 * The start of the longest tail of whole steps whose weight is at most `room`, and at least the newest step.
 * With `grow`, the step that crosses `room` is kept too.
 */
export const tailStart = (
  messages: Messages,
  room: number,
  weigh: (message: Message) => number,
  grow = false
): number => {
  const weightOf = (from: number, to: number): number => {
    let weight = 0
    for (let at = from; at < to; at++) if (factsOf(messages[at]!).role !== "system") weight += weigh(messages[at]!)
    return weight
  }
  let start = newestStep(messages)
  let used = weightOf(start, messages.length)
  while (start > 0 && (!grow || used < room)) {
    const previous = stepStart(messages, start - 1)
    used += weightOf(previous, start)
    if (used > room && !grow) break
    start = previous
  }
  return start
}

/** The request that began the turn in which `start` falls, or -1 if a turn begins there. */
export const openerOf = (messages: Messages, start: number): number => {
  let first = start
  while (first < messages.length && (messages[first]!.role === "system" || kindOf(messages[first]!))) first++
  if (first === messages.length || isRequest(messages[first]!)) return -1
  let at = start - 1
  while (at >= 0 && !isRequest(messages[at]!)) at--
  return at
}

/** Plans a cut at `start`. The request that began the tail's turn stays, and so do those at the indexes in `keep`. */
export const planCut = (messages: Messages, start: number, keep: ReadonlySet<number> = new Set()): Cut => {
  const opener = openerOf(messages, start)
  const cut: Record<keyof Cut, Array<Message>> = {
    system: [],
    records: [],
    pins: [],
    requests: [],
    dropped: [],
    tail: []
  }
  const groupOf = (message: Message, at: number): Array<Message> => {
    const { kind, role } = factsOf(message)
    if (kind !== undefined && isRecord(message)) return cut.records
    if (at >= start) return cut.tail
    if (role === "system") return cut.system
    // A filler is only there to open the conversation, and may be all that does.
    if (kind === "pin" || kind === "filler") return cut.pins
    return at === opener || keep.has(at) ? cut.requests : cut.dropped
  }
  messages.forEach((message, at) => groupOf(message, at).push(message))
  // A pin that a later one replaces goes without a record.
  const current = new Set(currentPins(messages))
  return { ...cut, pins: cut.pins.filter((pin) => kindOf(pin) !== "pin" || current.has(pin)) }
}

/**
 * Whether an edit is a compaction, which costs the provider's cache anyway and so is the time for other changes. One
 * that only changes marks, or shortens what the model has not seen, is not.
 */
export const isCompaction = (before: Messages, after: Messages): boolean =>
  before.length !== after.length || sharedPrefix(before, after, sameContent) < unseenFrom(before)

/** The index of the opening request, if it is to stay. */
export const firstRequest = (messages: Messages, preserve = true): ReadonlySet<number> =>
  new Set(preserve ? [messages.findIndex(isRequest)] : [])

const RECORD_ORDER = ["summary", "digest", "receipt"]

/** The history after a cut. Each of `fresh` replaces the record of its kind. */
export const applyCut = (cut: Cut, fresh: Messages = []): Messages => {
  const records = cut.records
    .filter((old) => !fresh.some((record) => kindOf(record) === kindOf(old)))
    .concat(fresh)
    .sort((a, b) => RECORD_ORDER.indexOf(kindOf(a)!) - RECORD_ORDER.indexOf(kindOf(b)!))
  return cut.system.concat(records, cut.pins, cut.requests, cut.tail)
}

/** The history with this summary or digest in place of the earlier one. It opens the conversation, so fillers go. */
export const withRecord = (messages: Messages, record: Message): Messages => {
  const rest = messages.filter((message) => kindOf(message) !== "filler")
  return applyCut(planCut(rest, bodyStart(rest)), [record])
}
