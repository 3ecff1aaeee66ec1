/** Shrinks a log without a model, by cutting and then dropping the entries that are least likely to be needed. */
import { sumOf } from "../../internal/base/collections.js"
import { itemsIn, type Work } from "../../internal/base/yielding.js"
import type { Count } from "../../internal/measure/counter.js"
import { defaultRuleFor } from "./keptTools.js"
import { CUT, cutTo, REPORTS_FAILURE, SHORT_MESSAGE } from "./logEntries.js"
import { type Entry, GAP, renderEntry } from "./logFormat.js"

const WEIGHTS = {
  opening: 40,
  /** A user's short message, and an answer given through a question tool. */
  said: 8,
  /** A long message, or one that is said again later. */
  user: 2.5,
  reply: 4,
  narration: 3,
  failure: 2,
  /** The newest call on each file. */
  path: 3,
  call: 2.2,
  result: 1.6,
  names: 1.6,
  note: 2,
  /** A call that repeats an earlier one, a result that is only a piece, and a few words of narration. */
  minor: 1,
  gap: 0
}

/** An entry whose weight is just at the threshold keeps this many characters. One of twice the weight keeps four times that. */
const LEAST_CHARS = 160
/** Of two entries of one kind the newer counts for up to this much more, and a newest exchange for twice as much. */
const RECENCY = 0.3

interface Weighed {
  readonly entry: Entry
  /** It sets the length. */
  readonly weight: number
  /** It sets whether the entry stays, which it must if one that depends on it does. */
  stays: number
  readonly isWhole: boolean
  readonly tokens: number
}

/** What an earlier fold left of a long message does not count as a short one. */
const isShort = (text: string): boolean => text.length <= SHORT_MESSAGE && !text.includes(CUT) && !/^…$/m.test(text)

const weigh = (entries: ReadonlyArray<Entry>, tokens: ReadonlyArray<number>): Array<Weighed> => {
  const newestOf = (of: Entry["kind"]) => new Map(entries.map(({ kind, text }, at) => [kind === of && text, at]))
  const [newestCall, newestSaid] = [newestOf("call"), newestOf("user")]
  const lastReply = entries.findLastIndex(({ kind }) => kind === "reply")
  const classOf = ({ kind, text, tool }: Entry, at: number): keyof typeof WEIGHTS => {
    // Of equal messages the last counts, since it may restore a rule that one between them replaced.
    if (kind === "user") return at === 0 ? "opening" : isShort(text) && newestSaid.get(text) === at ? "said" : "user"
    if (defaultRuleFor((kind === "result" ? entries[at - 1]?.tool : tool) ?? "") === "question") return "said"
    if (kind === "result" && REPORTS_FAILURE.test(text)) return "failure"
    if (kind === "call" && newestCall.get(text) !== at) return "minor"
    if (kind === "call" && /^[^\s…]+$/.test(text.split(" ")[0]!) && text.split(" ")[0]!.includes("/")) return "path"
    if (kind === "call" || kind === "result")
      return text.includes("…") && (kind === "result" || !text.includes(CUT)) ? "minor" : kind
    return kind === "narration" && text.length < 50 ? "minor" : kind
  }
  const weighed = entries.map((entry, at): Weighed => {
    const [name, position] = [classOf(entry, at), at / entries.length]
    // A user's first messages set the scene and the rules.
    const age = name === "said" ? Math.max(position, 1 - 5 * position) : position
    const weight = WEIGHTS[name] * (1 + RECENCY * age) * (at === lastReply ? 2 : 1)
    const isWhole = entry.kind === "user" && isShort(entry.text)
    return { entry, weight, stays: weight, isWhole, tokens: tokens[at]! }
  })

  // Nothing stays without the request that it follows, nor a result without its call, nor a request without its reply.
  // The last request stays in any case, since the next entries may follow it.
  let [exchange, reply] = [WEIGHTS.opening, undefined as Weighed | undefined]
  for (let at = weighed.length - 1; at >= 0; at--) {
    const each = weighed[at]!
    const { kind } = each.entry
    if (kind === "call" && ["result", "failure"].includes(weighed[at + 1]?.entry.kind ?? "")) {
      each.stays = Math.max(each.stays, weighed[at + 1]!.stays)
    }
    exchange = Math.max(exchange, each.stays)
    if (kind === "reply") reply ??= each
    if (kind !== "user") continue
    each.stays = exchange
    if (reply) reply.stays = exchange
    ;[exchange, reply] = [0, undefined]
  }
  return weighed
}

const charsAt = ({ entry, isWhole, weight }: Weighed, threshold: number): number =>
  isWhole
    ? entry.text.length
    : Math.min(entry.text.length, Math.floor(LEAST_CHARS * Math.max(0.5, weight / threshold) ** 2))

function* tokensOf(entries: ReadonlyArray<Entry>, count: Count): Work<Array<number>> {
  const counts: Array<number> = []
  for (const entry of entries) {
    counts.push(count(`${renderEntry(entry)}\n`))
    yield itemsIn(entry.text.length)
  }
  return counts
}

export function* sizeOfEntries(entries: ReadonlyArray<Entry>, count: Count): Work<number> {
  return sumOf(yield* tokensOf(entries, count), (each) => each)
}

/** The entries in at most `room` tokens. */
export function* shrinkLog(entries: ReadonlyArray<Entry>, room: number, count: Count): Work<ReadonlyArray<Entry>> {
  const tokens = yield* tokensOf(entries, count)
  if (sumOf(tokens, (each) => each) <= room) return entries
  const weighed = weigh(entries, tokens)
  yield entries.length
  const sizeAt = (threshold: number): number =>
    sumOf(weighed, (each) =>
      each.stays < threshold ? 0 : (each.tokens * (charsAt(each, threshold) + 20)) / (each.entry.text.length + 20)
    )

  // Sizes are guessed from lengths, so the result is counted, and if it is too large the search aims lower.
  for (let aim = room; ;) {
    let [low, high] = [0.1, 200]
    for (let step = 0; step < 24; step++) {
      const middle = Math.sqrt(low * high)
      if (sizeAt(middle) > aim) low = middle
      else high = middle
      yield weighed.length / 20
    }
    const kept = weighed
      .map((each) => (each.stays < high ? GAP : { ...each.entry, text: cutTo(each.entry.text, charsAt(each, high)) }))
      .filter((entry, at, all) => entry !== GAP || all[at - 1] !== GAP)
    const size = yield* sizeOfEntries(kept, count)
    if (size <= room) return kept
    if (aim <= 0) return []
    aim -= Math.max(size - room, room / 50, 1)
  }
}
