/** What a wrapped chat stores of a turn, and when. */
import * as Effect from "effect/Effect"
import { asAiError, type ChatService } from "#compat"
import { identityOf, keepArchiveId, moveToArchive, readTranscript, withArchiveId } from "../archive/chatArchive.js"
import { hashOf } from "../base/text.js"
import { withinTime } from "../base/withinTime.js"
import { appended } from "../history/historyFacts.js"
import { markOf, withMark } from "../history/marks.js"
import { type Messages, partsOf, textOfMessage, textOfPart } from "../history/parts.js"
import { contextOf, lastArchived, newestCheckpoint, withoutOldAnchors } from "../history/transcript.js"
import { fileBytes } from "../providers/fileSizes.js"
import { ChatStore, load, type Stamp } from "./ChatStore.js"
import type { ChatOptions } from "./options.js"
import type { Session } from "./turnTypes.js"

/** An archived history holds only what its checkpoint needs, so if that has been lost the rest is read back. */
const withLostMessages = (history: Messages): Effect.Effect<Messages> => {
  const archived = lastArchived(history)
  if (archived < 0 || (newestCheckpoint(history)?.at ?? -1) >= archived) return Effect.succeed(history)
  return readTranscript(history).pipe(
    Effect.map((whole) => whole.map((message) => withMark(message, { checkpoint: undefined }))),
    Effect.orElseSucceed(() => history)
  )
}

/** Opens a chat for one operation. Hold its lock until that is over. */
export const openChat = Effect.fnUntraced(function* (chat: ChatService, { keepTranscript = true }: ChatOptions) {
  const stored = yield* load(chat)
  const store = new ChatStore(chat, stored)
  const toStore = (transcript: Messages): Messages =>
    keepTranscript ? withoutOldAnchors(transcript) : keepArchiveId(transcript, contextOf(transcript))

  /** The archive's id is saved before anything is written under it. If the archive is down, a later save tries again. */
  const save = Effect.fnUntraced(function* (transcript: Messages) {
    const history = yield* withArchiveId(toStore(transcript))
    yield* store.write(history)
    if (!needsMoving(history)) return
    const moved = yield* Effect.orElseSucceed(withinTime(moveToArchive(history)), () => history)
    if (moved !== history) yield* store.keep(moved)
  })

  return {
    transcript: yield* withLostMessages(stored),
    recall: keepTranscript ? ("transcript" as const) : ("context" as const),
    save,
    /** Does nothing once `save` has stored its transcript, even if its move to the archive was then interrupted. */
    keep: (transcript: Messages) =>
      Effect.suspend(() => (store.hasWritten ? Effect.void : store.keep(toStore(transcript))))
  }
})

const needsMoving = (history: Messages): boolean =>
  identityOf(history) !== undefined &&
  history.slice(lastArchived(history) + 1).some((message) => markOf(message).checkpoint !== undefined)

const fingerprintOf = (messages: Messages): string =>
  hashOf(
    JSON.stringify(
      messages.map((message) => [
        message.role,
        message.role === "system"
          ? textOfMessage(message)
          : partsOf(message).map((part) => (part.type === "file" ? fileBytes(part) : textOfPart(part)))
      ])
    )
  )

export interface ChatCall {
  readonly method: string
  readonly prompt: Messages
  readonly stamp: Stamp
  /** Whether the call goes on after this reply. */
  readonly continuesAfter: (reply: Messages) => boolean
}

/**
 * A call that fails stores its compaction without its prompt, so that a retry starts afresh. If a tool has run, the
 * prompt must be stored with it; the history then ends on a mark by which the retry's prompt is known to be there.
 */
export const chatSession = Effect.fnUntraced(function* (chat: ChatService, options: ChatOptions, call: ChatCall) {
  const { continuesAfter, method, prompt, stamp } = call
  const { keep, recall, save, transcript: before } = yield* openChat(chat, options)
  const retry = before.length === 0 ? undefined : markOf(before.at(-1)!).retry
  const transcript = retry !== undefined && retry === fingerprintOf(prompt) ? before : appended(before, stamp(prompt))
  const unfinished = (messages: Messages): Messages =>
    prompt.length === 0 ? messages : messages.with(-1, withMark(messages.at(-1)!, { retry: fingerprintOf(prompt) }))

  let kept = transcript
  return {
    transcript,
    recall,
    saveEdit: (edited) => (edited === kept ? Effect.void : keep((kept = edited).slice(0, before.length))),
    saveReply: (edited, reply) => {
      const answered = appended(edited, stamp(reply))
      const saved = save(continuesAfter(reply) ? unfinished(answered) : answered)
      return Effect.mapError(saved, (error) => asAiError(method, error))
    },
    saveProgress: (edited, step) => keep(unfinished(edited.concat(stamp(step))))
  } satisfies Session
})
