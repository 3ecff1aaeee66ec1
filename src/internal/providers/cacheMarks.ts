/** Places cache marks beside a caller's own, for providers that cache only where they are told to. */
import { sumOf } from "../base/collections.js"
import { objectOf } from "../base/json.js"
import { memo } from "../base/memo.js"
import type { HistoryFacts } from "../history/historyFacts.js"
import { isRequest, kindOf, partMarkOf } from "../history/marks.js"
import { bodyStart, type Message, type Messages, type Part, partsOf, withOptions, withParts } from "../history/parts.js"
import { isNote } from "../history/pins.js"
import { unseenFrom } from "../history/steps.js"
import type { CacheRule, CacheTtl } from "./rules/Rules.js"

/** Anthropic and Bedrock refuse a request with more. */
const MOST_MARKS = 4
/** Anthropic looks for an earlier request's prefix at this many blocks: a mark's own, and those before it. */
const LOOKBACK_BLOCKS = 20

const FIELDS = ["cacheControl", "cache_control", "cachePoint"]

const marksOn = (self: Message | Part): Array<{ readonly ttl?: string }> =>
  Object.values(self.options ?? {}).flatMap((fields) =>
    FIELDS.flatMap((field) => (fields as Record<string, object> | undefined)?.[field] ?? [])
  )

const unmarked = <A extends Message | Part>(self: A): A => {
  const options = Object.entries(self.options).flatMap(([namespace, fields]) => {
    const kept = Object.entries(fields ?? {}).filter(([field]) => !FIELDS.includes(field))
    return kept.length === 0 ? [] : [[namespace, Object.fromEntries(kept)]]
  })
  return { ...self, options: Object.fromEntries(options) }
}

/** A caller's mark on the part at `index`, or with no index on the message, which means its end. */
interface Own {
  readonly index: number | undefined
  readonly ttl: CacheTtl
}

const ownMarks = memo((message: Message): ReadonlyArray<Own> =>
  [...partsOf(message), message].flatMap((each, index) =>
    marksOn(each)
      .slice(0, 1)
      .map(({ ttl }) => ({ index: each === message ? undefined : index, ttl: ttl === "1h" ? ttl : "5m" }) as const)
  )
)

const isStable = (message: Message): boolean =>
  ![undefined, "warning", "receipt"].includes(kindOf(message)) && !isNote(message)

/** The last message of what compactions leave alone or only add to: the system prompt, pins and records. */
const stableEnd = (messages: Messages): number => {
  let end = bodyStart(messages)
  while (end < messages.length && isStable(messages[end]!)) end++
  return end - 1
}

/** Effect 4 takes approvals out of a request, and OpenRouter has no place for a mark on the calls that are left. */
const isAboutApproval = (parts: ReadonlyArray<Part>): boolean =>
  parts.some(({ type }) => type.startsWith("tool-approval")) && !parts.some(({ type }) => type === "tool-result")

/** A warning may be in no other request, and thinking takes no mark. */
const takesMark = (message: Message): boolean =>
  kindOf(message) !== "warning" && partsOf(message).at(-1)?.type !== "reasoning" && !isAboutApproval(partsOf(message))

/** The last message before `end` that a mark can follow. */
const markableBefore = (messages: Messages, end: number): number =>
  messages.findLastIndex((message, at) => at < end && takesMark(message))

/** Where the previous request ended, if that is too far back to be found from the mark at `end`. */
const distantPreviousEnd = (messages: Messages, end: number): number => {
  let reply = unseenFrom(messages)
  while (messages[reply - 1]?.role === "assistant") reply--
  const previous = markableBefore(messages, reply)
  const added = sumOf(messages.slice(previous + 1, end + 1), (message) => partsOf(message).length)
  return added >= LOOKBACK_BLOCKS ? previous : -1
}

const endsCleared = memo(
  (message: Message): boolean =>
    message.role === "tool" && message.content.slice(-1).some((part) => partMarkOf(part).edit === "cleared")
)

/** The messages after which a prefix is worth caching, or -1. */
const placesIn = (messages: Messages, { mayHaveOurResult }: HistoryFacts) => {
  const [start, end] = [bodyStart(messages), markableBefore(messages, messages.length)]
  return {
    end,
    previous: distantPreviousEnd(messages, end),
    system: start - 1,
    stable: stableEnd(messages),
    // Results are cleared oldest first, so the next edit comes after this one.
    cleared: mayHaveOurResult ? messages.findLastIndex(endsCleared) : -1,
    // Windows and summaries keep the opening request, which may hold a whole document.
    opening: messages[start] !== undefined && isRequest(messages[start]) ? start : -1
  }
}

/** The rules whose client finds no mark at the end of this message. */
const rulesUnmetBy = (message: Message, rules: ReadonlyArray<CacheRule>): ReadonlyArray<CacheRule> =>
  rules.filter(({ field, namespace }) =>
    [message, ...partsOf(message).slice(-1)].every(({ options }) => !objectOf(options?.[namespace])[field])
  )

/** With no `rules`, this only keeps the caller's marks within the limit: old ones stay in a history, and add up. */
export const withCacheMarks = (
  messages: Messages,
  facts: HistoryFacts,
  rules: ReadonlyArray<CacheRule>,
  ttl: CacheTtl
): Messages => {
  const theirs = facts.withOptions.flatMap((at) => ownMarks(messages[at]!).map((own) => ({ ...own, at })))
  if (rules.length === 0 && theirs.length <= MOST_MARKS) return messages

  const endsMessage = ({ at, index }: (typeof theirs)[number]) =>
    (index ?? Infinity) >= partsOf(messages[at]!).length - 1
  const markAt = (at: number) =>
    theirs.findLast((own) => own.at === at && endsMessage(own)) ?? (at < 0 || rules.length === 0 ? undefined : at)
  const { cleared, end, opening, previous, stable, system } = placesIn(messages, facts)
  // Most valuable first: without `end` or `previous`, a request pays for the whole conversation again.
  const wanted = [
    markAt(end),
    theirs.at(-1),
    ...[previous, system, stable, cleared].map(markAt),
    ...theirs.toReversed(),
    markAt(opening)
  ]
  const chosen = new Set([...new Set(wanted)].filter((each) => each !== undefined).slice(0, MOST_MARKS))

  const marked = messages.slice()
  for (const own of theirs) {
    if (chosen.has(own)) continue
    const [message, { index }] = [marked[own.at]!, own]
    marked[own.at] =
      index === undefined
        ? unmarked(message)
        : withParts(message, partsOf(message).with(index, unmarked(partsOf(message)[index]!)))
  }
  const kept = theirs.filter((own) => chosen.has(own))
  for (const place of chosen) {
    const at = typeof place === "number" ? place : place.at
    // A caller's mark that stands in for ours may be addressed to another provider's client.
    const needed = typeof place === "number" ? rules : endsMessage(place) ? rulesUnmetBy(marked[at]!, rules) : []
    if (needed.length === 0) continue
    // Anthropic refuses a longer-lived mark after a shorter-lived one.
    const forced = kept.find((own) => (own.at > at ? own.ttl === "1h" : own.ttl === "5m"))?.ttl
    const options = needed.map(({ field, mark, namespace }) => [
      namespace,
      { [field]: mark(typeof place === "number" ? (forced ?? ttl) : place.ttl) }
    ])
    marked[at] = withOptions(marked[at]!, Object.fromEntries(options))
  }
  return marked
}
