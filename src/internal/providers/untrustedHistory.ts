/** What may be believed of a history that a browser sends back. */
import * as Predicate from "effect/Predicate"
import { sameContent } from "../history/equal.js"
import {
  isRecord,
  type Kind,
  kindOf,
  type Mark,
  MARK_KEY,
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
  textOfPart,
  withParts
} from "../history/parts.js"
import { isNote } from "../history/pins.js"
import { holdsCarrier, nativeBlockOf } from "./nativeBlocks.js"
import { carryPins } from "./nativeBoundary.js"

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
