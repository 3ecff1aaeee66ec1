import { memo } from "../base/memo.js"
import { prefixFold } from "../history/fold.js"
import { isRequest, kindOf } from "../history/marks.js"
import type { Message, Messages } from "../history/parts.js"

/** What a history is made of, in the units of whatever weighed it. */
export interface Makeup {
  readonly total: number
  /** System messages and pins. */
  readonly pinned: number
  /** The opening request, unless it is the current one. */
  readonly first: number
  readonly request: number
  readonly requests: number
  /** The other messages, each counting for less the more steps have followed it. */
  readonly recent: number
}

const FADING = 0.9

export const makeupBy: (weigh: (message: Message) => number) => (messages: Messages) => Makeup = memo((weigh) =>
  prefixFold<Makeup>({ total: 0, pinned: 0, first: 0, request: 0, requests: 0, recent: 0 }, (sum, message) => {
    const weight = weigh(message)
    let { first, pinned, recent, request, requests } = sum
    if (message.role === "system" || kindOf(message) === "pin") pinned += weight
    else if (isRequest(message)) {
      // Some agents report their tools' output as user messages.
      if (requests === 1) first = request
      else recent += request
      request = weight
      requests++
    } else if (message.role !== "user") recent = (message.role === "assistant" ? FADING * recent : recent) + weight
    return { total: sum.total + weight, pinned, first, request, requests, recent }
  })
)

/** The sizes between which `auto` keeps a history. */
export interface Levels {
  /** What every request holds, with the opening request if `keepsFirst`. */
  readonly fixed: number
  readonly keepsFirst: boolean
  readonly trigger: number
  readonly target: number
  readonly digest: number
  readonly summary: number
}

const REFERENCE_ROOM = 60_000

/**
 * A cached token costs a tenth of a new one on every request, and an edit pays for what it keeps all over again. So it
 * is cheapest to compact well before the budget, and far down. Both levels rise while the run is taking in a lot, since
 * what it has just read is what it is about to use. The constants come from replays: see `docs/measuring.md`.
 */
export const levelsOf = ({ first, pinned, recent, request }: Makeup, room: number): Levels => {
  const keepsFirst = first <= 0.2 * room && pinned + request + first <= 0.6 * room
  const fixed = pinned + request + (keepsFirst ? first : 0)
  const free = Math.max(0, room - fixed)
  const scale = Math.min(1.15, Math.max(0.75, (free / REFERENCE_ROOM) ** 0.17))
  // A run has about as many names and rules whatever its budget, so a small budget gives them a larger share.
  const digest = Math.floor(Math.min(0.25 * free, 12_000, 6600 * (free / REFERENCE_ROOM) ** 0.6))
  return {
    fixed,
    keepsFirst,
    trigger: fixed + Math.min(0.92 * free, 0.51 * scale * free + 0.9 * recent),
    target: fixed + Math.min(0.7 * free, Math.max(0.235 * scale * free, 1.25 * digest) + 0.42 * recent),
    digest,
    summary: Math.floor(Math.min(0.2 * free, 4000))
  }
}
