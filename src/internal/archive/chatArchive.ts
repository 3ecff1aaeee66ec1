/** Moves the messages that a checkpoint covers from a chat's history to the archive, and reads them back. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { ArchiveError } from "../base/errors.js"
import { referredTo } from "../history/checkpoint.js"
import { factsOfAll } from "../history/historyFacts.js"
import { type ArchiveMark, archiveMarkOf, MARK_KEY, type Mark, markOf, withMark } from "../history/marks.js"
import { bodyStart, type Message, type Messages, type Part, partsOf } from "../history/parts.js"
import { contextOf, lastArchived, newestCheckpoint, withCheckpoint } from "../history/transcript.js"
import { archiveError } from "./batchStore.js"
import { appendMessages, endAt, messagesUpTo } from "./messageBatches.js"
import { archivedOf } from "./positions.js"
import { oldestFirst } from "./entryStreams.js"
import { ChatArchive, type ChatLogs } from "./openArchive.js"

export const currentChatLogs: Effect.Effect<ChatLogs | undefined> = Effect.map(
  Effect.serviceOption(ChatArchive),
  Option.getOrUndefined
)

/** The chat's archive mark, without any one message's place. */
export const identityOf = (history: Messages): ArchiveMark | undefined => {
  if (!factsOfAll(history).hasArchive) return undefined
  const marked = history.find((message) => archiveMarkOf(message) !== undefined)
  const mark = marked && archiveMarkOf(marked)
  return mark && { id: mark.id, ...(mark.legacy && { legacy: true }) }
}

const hasFormat1Mark = ({ options }: Message | Part): boolean => (options?.[MARK_KEY] as Mark | undefined)?.v === 1

/** Whether this chat began in storage format 1, which kept removed parts as entries of the named conversation. */
export const isLegacy = (history: Messages): boolean => {
  const identity = identityOf(history)
  if (identity !== undefined) return identity.legacy === true
  return history.some((message) => hasFormat1Mark(message) || partsOf(message).some(hasFormat1Mark))
}

const hasCheckpoint = (message: Message): boolean => markOf(message).checkpoint !== undefined

/** The mark goes on a system message only if there is no other, since a system prompt may be replaced. */
const withIdentity = (history: Messages, archive: ArchiveMark): Messages => {
  const at = Math.min(bodyStart(history), history.length - 1)
  return at < 0 ? history : history.with(at, withMark(history[at]!, { archive }))
}

/** Gives a chat its archive id when it first needs one. Save the result before a move, or a batch could be orphaned. */
export const withArchiveId = (history: Messages): Effect.Effect<Messages> =>
  Effect.map(currentChatLogs, (chats) => {
    if (chats === undefined || identityOf(history) !== undefined) return history
    const legacy = isLegacy(history)
    if (!legacy && !history.some(hasCheckpoint)) return history
    return withIdentity(history, { id: crypto.randomUUID().replaceAll("-", ""), ...(legacy && { legacy }) })
  })

/** `to` with the archive id of `from`, if it has none. */
export const keepArchiveId = (from: Messages, to: Messages): Messages => {
  const identity = identityOf(from)
  return identity === undefined || identityOf(to) !== undefined ? to : withIdentity(to, identity)
}

/** The indexes of the messages that stay, of those that the checkpoint at `end` covers. */
const stayingIn = (history: Messages, end: number): Array<number> => {
  const start = bodyStart(history)
  const archived = lastArchived(history)
  const needed = new Set([
    end,
    ...referredTo(markOf(history[end]!).checkpoint).map((at) => start + at),
    history.findLastIndex((message) => markOf(message).limits !== undefined),
    history.findLastIndex((message) => markOf(message).maxBytes !== undefined)
  ])
  // The archive has no place for a message that was put among the archived ones by hand.
  const isInserted = (at: number): boolean => at < archived && archiveMarkOf(history[at]!)?.position === undefined
  const staying = [...history.keys()].slice(start, end + 1).filter((at) => needed.has(at) || isInserted(at))
  // A later system message must not end up first, where it would count as part of the system prompt.
  return history[staying[0]!]!.role === "system" ? [start, ...staying] : staying
}

/** Archives what the newest checkpoint covers, and gives the history without the messages that it no longer needs. */
export const moveToArchive: (history: Messages) => Effect.Effect<Messages, ArchiveError> = Effect.fnUntraced(function* (
  history: Messages
) {
  const chats = yield* currentChatLogs
  const identity = chats && identityOf(history)
  if (chats === undefined || identity === undefined) return history
  const start = bodyStart(history)
  const first = Math.max(start, lastArchived(history) + 1)
  const end = history.slice(first).some(hasCheckpoint) ? (newestCheckpoint(history)?.at ?? -1) : -1
  if (end < first) return history

  const head = archivedOf(history)
  const log = yield* chats.logOf(identity.id)
  yield* chats.link(identity.id, log)
  const batch = yield* appendMessages(log, head, history.slice(first, end + 1))

  const staying = stayingIn(history, end).map((at) =>
    withMark(history[at]!, {
      checkpoint: undefined,
      ...(at >= first && { archive: { ...identity, position: head.count + at - first, batch } })
    })
  )
  return withCheckpoint([...history.slice(0, start), ...staying, ...history.slice(end + 1)], contextOf(history))
})

const NO_ARCHIVE = "This chat's older messages are in an archive. Provide Archive.layer with the store that holds them"

/** The log of a history that has archived messages. */
const logOf = Effect.fnUntraced(function* (history: Messages) {
  const chats = yield* currentChatLogs
  if (chats === undefined) return yield* archiveError("read", NO_ARCHIVE)
  return yield* chats.logOf(identityOf(history)!.id)
})

/** Every message in order, as a history that has nothing archived and the same context. */
export const readTranscript: (history: Messages) => Effect.Effect<Messages, ArchiveError> = Effect.fnUntraced(
  function* (history: Messages) {
    const last = lastArchived(history)
    if (last < 0) return history
    const log = yield* logOf(history)
    const archived = yield* oldestFirst(messagesUpTo(log, archivedOf(history), true))

    const whole: Array<Message> = []
    let next = 0
    for (const message of history) {
      const position = archiveMarkOf(message)?.position ?? -1
      for (; next <= position; next++) if (next < position && archived[next]) whole.push(archived[next]!.message)
      const isMarked = position >= 0 || hasCheckpoint(message)
      whole.push(isMarked ? withMark(message, { archive: undefined, checkpoint: undefined }) : message)
    }
    return withCheckpoint(keepArchiveId(history, whole), contextOf(history))
  }
)

const isArchived = (message: Message): boolean => archiveMarkOf(message)?.position !== undefined

/** The history after a rewind to `count` messages. The archive is used only if the cut falls among its messages. */
export const firstOfTranscript: (history: Messages, count: number) => Effect.Effect<Messages, ArchiveError> =
  Effect.fnUntraced(function* (history: Messages, count: number) {
    const last = lastArchived(history)
    const head = archivedOf(history)
    const moved = head.count - history.filter(isArchived).length
    if (count - moved > last) return keepArchiveId(history, history.slice(0, count - moved))

    const kept = (yield* readTranscript(history)).slice(0, count)
    const log = yield* logOf(history)
    yield* endAt(log, { ...head, count: Math.min(head.count, kept.length - bodyStart(kept)) })
    return keepArchiveId(history, kept)
  })

/** Deletes all of a chat's batches, and for a format 1 chat its conversation's entries. */
export const deleteArchive: (history: Messages) => Effect.Effect<void, ArchiveError> = Effect.fnUntraced(function* (
  history: Messages
) {
  const chats = yield* currentChatLogs
  const identity = identityOf(history)
  // Without the history, nothing could find these batches again.
  if (chats === undefined) return identity && (yield* archiveError("delete", NO_ARCHIVE))
  if (identity !== undefined) yield* chats.remove(identity.id)
  if (isLegacy(history)) yield* chats.clearEntries
})
