import * as Predicate from "effect/Predicate"
import { memo } from "../base/memo.js"
import { sameContent } from "../history/equal.js"
import { factsOfAll, systemIn } from "../history/historyFacts.js"
import {
  isRecord,
  type Kind,
  kindOf,
  MARK_KEY,
  type Mark,
  markOf,
  partMarkOf,
  receiptOf,
  withMark,
  withPartMark
} from "../history/marks.js"
import { pinKeyOf } from "../history/messageFacts.js"
import {
  editMessages,
  filterParts,
  type Message,
  type Messages,
  type Part,
  partsOf,
  replaceParts,
  textOfMessage,
  textOfPart,
  withParts
} from "../history/parts.js"
import { currentPins, isNote } from "../history/pins.js"
import { isClientCall } from "../history/steps.js"
import { attach, detach, holdsCarrier, nativeBlockOf, withCarried } from "./native.js"

/**
 * The index of the native compaction block before which `provider` reads nothing, or 0. With no provider named, it is
 * the one that wrote the newest response.
 */
export const boundaryOf = (messages: Messages, provider: string | undefined): number => {
  const { boundaries, modelAt } = factsOfAll(messages)
  if (boundaries === undefined) return 0
  const reader = provider ?? (modelAt < 0 ? undefined : markOf(messages[modelAt]!).provider)
  if (reader === undefined) return Math.max(0, ...Object.values(boundaries))
  return Object.hasOwn(boundaries, reader) ? boundaries[reader]! : 0
}

/** A block also stands for what its own message said before it, except calls, whose results come later. */
const fromBlockOn = memo((message: Message): Message => {
  const parts = partsOf(message)
  const block = parts.findLastIndex((part) => nativeBlockOf(part) !== undefined)
  if (block <= 0) return message
  return withParts(message, [parts[block]!, ...parts.slice(0, block).filter(isClientCall), ...parts.slice(block + 1)])
})

/** What the model can still see. Our own compactions have already removed what lay before their summary. */
export const visible = (messages: Messages, provider: string | undefined): Messages => {
  const boundary = boundaryOf(messages, provider)
  if (boundary === 0) return messages
  const before = messages.slice(0, boundary)
  let end = boundary + 1
  while (messages[end]?.role === "tool") end++
  const step = [fromBlockOn(messages[boundary]!), ...messages.slice(boundary + 1, end)]
  return [...systemIn(before), ...step, ...currentPins(before), ...messages.slice(end)]
}

/**
 * Attaches to each provider's newest block the pins that lie before it. A transform sees only a request's body, where
 * a pin is ordinary text, so this is how it knows what to send again. Returns the same array if nothing changes.
 */
export const carryPins = (messages: Messages): Messages => {
  const edits = Object.entries(factsOfAll(messages).boundaries ?? {}).flatMap(([provider, at]) => {
    const parts = partsOf(messages[at]!)
    const index = parts.findLastIndex((part) => nativeBlockOf(part)?.provider === provider)
    if (index < 0) return []
    const native = nativeBlockOf(parts[index]!)!
    const pins = currentPins(messages.slice(0, at)).map(textOfMessage)
    if (JSON.stringify(pins) === JSON.stringify(detach(native.json).pins)) return []
    const carried = attach(native.json, { pins, endsReply: index === parts.length - 1 })
    return [{ at, index, part: withCarried(parts[index]!, native.provider, carried) }]
  })
  return replaceParts(messages, edits)
}

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0

/** Marks are rebuilt from the fields that may be believed, so a field that is added later is distrusted by default. */
const unmarked = <A extends Message | Part>(self: A): A => {
  const entries = Predicate.isObject(self.options) ? Object.entries(self.options) : []
  const kept = entries.filter(([key, value]) => key !== MARK_KEY && Predicate.isObject(value) && !Array.isArray(value))
  return { ...self, options: Object.fromEntries(kept) }
}

/** The most that the note on a cut adds to the characters that were kept. */
const CUT_NOTE_CHARS = 512

/** An edit mark spares a part further edits, so it stays only on a part as small as that edit leaves one. */
const distrustPart = (part: Part): Part => {
  const { edit, kept: claimed } = partMarkOf(part)
  const kept = edit === "cut" && isCount(claimed) ? claimed : undefined
  const isSmall = (): boolean => textOfPart(part).length <= 2 * (kept ?? 0) + CUT_NOTE_CHARS
  const believed = (edit === "cut" || edit === "cleared") && isSmall()
  return believed ? withPartMark(unmarked(part), { edit, kept }) : unmarked(part)
}

/** The mark of a summary, digest or receipt, without the handle, which names an archive. */
const recordMark = (message: Message): Mark => {
  const { bodyAt, kind } = markOf(message)
  const receipt = receiptOf(message)
  return {
    kind,
    bodyAt: isCount(bodyAt) ? bodyAt : undefined,
    receipt: receipt && {
      strategy: receipt.strategy,
      messages: receipt.messages,
      tokens: receipt.tokens,
      by: receipt.by
    }
  }
}

/**
 * The server's messages followed by what may be believed of a client's. No strategy removes a pin or a record, so a
 * client has them only when its messages are the whole conversation, and then one summary and one receipt.
 */
export const mergeFromClient = (server: Messages, client: Messages): Messages => {
  const pins = server.filter((message) => kindOf(message) === "pin")
  const keys = new Set(pins.flatMap((pin) => pinKeyOf(pin) ?? []))
  const isWhole = server.every((message) => message.role === "system" || kindOf(message) === "pin")
  const records = new Set<Kind | undefined>()
  const isHonoured = (part: Part): boolean => !holdsCarrier(part) || (isWhole && nativeBlockOf(part) !== undefined)

  const markFor = (message: Message): Mark => {
    const kind = kindOf(message)
    if (kind === "warning") return { kind }
    if (kind === "pin" && isWhole) return { kind, key: pinKeyOf(message), note: isNote(message) || undefined }
    if (!isRecord(message)) return { boundary: partsOf(message).map(nativeBlockOf).findLast(Boolean)?.provider }
    if (kind !== "digest" && records.has(kind)) return {}
    records.add(kind)
    return recordMark(message)
  }

  const accepted = editMessages(client, (message) => {
    if (message.role === "system" || (!isWhole && isRecord(message))) return undefined
    // Whether it is an old copy or a forgery, it must not follow the server's pin as if it were newer.
    if (keys.has(pinKeyOf(message)!)) return undefined
    if (kindOf(message) === "pin" && pins.some((pin) => sameContent(pin, message))) return undefined
    const kept = filterParts(message, isHonoured)
    return kept && withMark(withParts(unmarked(kept), partsOf(kept).map(distrustPart)), markFor(kept))
  })
  return carryPins(server.concat(accepted))
}
