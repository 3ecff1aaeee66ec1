/** Reads and writes the history of a `Chat`, persisted or not, without the losses of the stock storage. */
import * as Chat from "@effect/ai/Chat"
import * as IdGenerator from "@effect/ai/IdGenerator"
import * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Ref from "effect/Ref"
import { asAiError, type ChatService, isInterruption, makeLock, stockStorageIsLossless } from "#compat"
import { SaveError } from "../base/errors.js"
import { memo } from "../base/memo.js"
import { withinTime, withTimeToFinish } from "../base/withinTime.js"
import { notIn } from "../history/equal.js"
import { editMessages, type Message, type Messages, promptWith } from "../history/parts.js"
import { encodeMessage, pack, unpack } from "../history/storedForm.js"

const isPersisted = (chat: ChatService): chat is Chat.Persisted => "save" in chat

const mapHistory = (chat: ChatService, f: (message: Message) => Message): Effect.Effect<void> =>
  Ref.update(chat.history, (prompt) => promptWith(prompt, editMessages(prompt.content, f)))

const saveLockOf = memo((_: ChatService["history"]) => makeLock())

/** Waits for any save, during which the history is in its stored form. */
const betweenSaves = <A, E>(chat: ChatService, self: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  isPersisted(chat) ? saveLockOf(chat.history).withPermits(1)(self) : self

export const load = (chat: ChatService): Effect.Effect<Messages> =>
  Effect.map(betweenSaves(chat, Ref.get(chat.history)), ({ content }) => content.slice())

/** Undoes what storage did to a history that was just read back. */
export const restore = (chat: ChatService): Effect.Effect<void> => betweenSaves(chat, mapHistory(chat, unpack))

/** `Chat.Persistence` encodes whatever the history holds, so for that moment it holds a form that encodes whole. */
const saveWhole = (chat: ChatService): Chat.Persisted["save"] => {
  if (!isPersisted(chat)) return Effect.void
  if (stockStorageIsLossless) return chat.save
  return Effect.ensuring(Effect.andThen(mapHistory(chat, pack), chat.save), mapHistory(chat, unpack))
}

export const save = (chat: ChatService): Chat.Persisted["save"] => betweenSaves(chat, saveWhole(chat))

/** `export` and `exportJson`, without the losses of the stock ones. */
export const exportsOf = (chat: ChatService): Partial<ChatService> => {
  if (stockStorageIsLossless) return {}
  const encoded = Effect.map(Ref.get(chat.history), ({ content }) => ({
    content: content.map(unpack).map(encodeMessage)
  }))
  const exportJson = Effect.flatMap(encoded, (value) =>
    Effect.try({ try: () => JSON.stringify(value), catch: (error) => asAiError("exportJson", error as Error) })
  )
  return { export: encoded, exportJson: exportJson as ChatService["exportJson"] }
}

/** Writes one chat's history for the length of one operation, which holds the chat's lock. */
export class ChatStore {
  /** Whether a write was still waiting for the store when it was stopped. */
  private isStuck = false
  /** Whether a `write` has succeeded, which it may do after its caller was interrupted. */
  hasWritten = false

  constructor(
    private readonly chat: ChatService,
    /** The history as this operation last read or wrote it. */
    private written: Messages
  ) {}

  /**
   * Replaces the history and saves it. If that fails, the history is as it was. An interruption does not stop it at
   * once, since a client that hangs up at the end of a stream does so just as the reply is being saved.
   */
  write(next: Messages): Effect.Effect<void, SaveError> {
    return Effect.suspend(() => {
      const previous = this.written
      const saved = Effect.andThen(this.replace(next), saveWhole(this.chat)).pipe(
        Effect.map(() => void (this.hasWritten = true)),
        Effect.onError((cause) => ((this.isStuck = isInterruption(cause)), this.replace(previous))),
        Effect.mapError((cause) => new SaveError({ cause }))
      )
      return isPersisted(this.chat) ? withTimeToFinish(betweenSaves(this.chat, saved)) : saved
    })
  }

  /** Replaces the history, and saves it if the store answers in time. Otherwise the next save includes it. */
  keep(next: Messages): Effect.Effect<void> {
    const replaced = betweenSaves(this.chat, this.replace(next))
    if (!isPersisted(this.chat) || this.isStuck) return replaced
    return Effect.andThen(replaced, Effect.ignore(withinTime(save(this.chat))))
  }

  /** Messages that someone put straight into the history in the meantime are kept, after ours. */
  private replace(next: Messages): Effect.Effect<void> {
    return Ref.update(this.chat.history, ({ content }) => {
      const others = notIn(this.written, content)
      this.written = next
      return Prompt.fromMessages(next.concat(others))
    })
  }
}

export type Stamp = (messages: Messages) => Messages

/** Gives the messages of one call the id that `Chat.Persistence` would, on copies and not in place. */
export const makeStamp = (chat: ChatService): Effect.Effect<Stamp> =>
  isPersisted(chat)
    ? Effect.serviceOption(IdGenerator.IdGenerator).pipe(
        Effect.flatMap((generator) => Option.getOrElse(generator, () => IdGenerator.defaultIdGenerator).generateId()),
        Effect.map(
          (messageId) => (messages) =>
            messages.map((message) => ({
              ...message,
              options: { ...message.options, [Chat.Persistence.key]: { messageId } }
            }))
        )
      )
    : Effect.succeed((messages) => messages)
