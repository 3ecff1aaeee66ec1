/** The logs of one `Archive.layer`: one for each chat, and for a named conversation its entries and its chats' ids. */
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { service, type Tag } from "#compat"
import type { ArchiveError } from "../base/errors.js"
import { decodeEntry, encodeEntry } from "./entry.js"
import { archiveError, downFrom, inBatches, type Log, openLog } from "./batchStore.js"
import { messagesUpTo, newestHead } from "./messageBatches.js"
import { parseId } from "./positions.js"
import type { Entry, Service } from "./service.js"
import {
  type Entries,
  entryAt,
  findEntry,
  oldestFirst,
  partsIn,
  type PositionedMessages,
  withSuffix
} from "./entryStreams.js"

export interface ChatLogs {
  readonly logOf: (chat: string) => Effect.Effect<Log>
  /** Lets the named conversation, if there is one, read and delete this chat. Call it before each write. */
  readonly link: (chat: string, log: Log) => Effect.Effect<void, ArchiveError>
  readonly remove: (chat: string) => Effect.Effect<void, ArchiveError>
  /** The named conversation's own entries, without those of its chats. */
  readonly entries: Entries
  readonly clearEntries: Effect.Effect<void, ArchiveError>
}

export interface ChatArchive {
  readonly _: unique symbol
}

export const ChatArchive: Tag<ChatArchive, ChatLogs> = service("effect-compaction/ChatArchive")

const chatLog = (store: KeyValueStore, chat: string) => openLog(store, ["chat", chat])
const clearChat = (store: KeyValueStore, chat: string) => Effect.flatMap(chatLog(store, chat), (log) => log.clear)

const eachBatch = <A>(log: Log, decode: (batch: string, slot: number) => ReadonlyArray<A>) => {
  const read = (slot: number) => Effect.map(log.read(slot), (batch) => (batch === undefined ? [] : decode(batch, slot)))
  return Stream.unwrap(Effect.map(log.length, (length) => downFrom(length - 1, read)))
}

const NO_ENTRIES = "Archive.layer was given no conversation, so it has nowhere to store entries"
const NOTHING_TO_CLEAR = "Archive.layer was given no conversation to clear. To delete a chat, call chat.rewind(0)"

/** The stores behind a layer. All but `chats` are about its named conversation. */
export interface OpenArchive extends Pick<Service, "conversation" | "store" | "get" | "clear"> {
  readonly chats: ChatLogs
  /** The conversation's entries, and the parts that its chats have moved to the archive. */
  readonly everything: Entries
}

export const openUnnamed = (store: KeyValueStore): OpenArchive => ({
  chats: {
    logOf: (chat) => chatLog(store, chat),
    link: () => Effect.void,
    remove: (chat) => clearChat(store, chat),
    entries: Stream.empty,
    clearEntries: Effect.void
  },
  conversation: "",
  store: () => Effect.fail(archiveError("write", NO_ENTRIES)),
  get: () => Effect.succeed(undefined),
  clear: Effect.fail(archiveError("delete", NOTHING_TO_CLEAR)),
  everything: Stream.empty
})

export const openNamed = Effect.fnUntraced(function* (store: KeyValueStore, conversation: string) {
  const logOf = (chat: string) => chatLog(store, chat)
  const own = yield* openLog(store, conversation)
  const linkLog = yield* openLog(store, ["chats", conversation])

  const entries = eachBatch(own, (batch) =>
    batch
      .split("\n")
      .flatMap((line) => decodeEntry(line) ?? [])
      .reverse()
  )
  const links = oldestFirst(eachBatch(linkLog, (chat, slot) => [{ chat, slot }]))

  /** Positions repeat from one chat to the next, so where there are several an id ends with its chat's. */
  const linked = Effect.map(links, (all) =>
    [...new Set(all.map(({ chat }) => chat))].reverse().map((chat, _, { length }) => ({
      suffix: length === 1 ? "" : `_${chat}`,
      messages: Stream.unwrap(
        Effect.flatMap(logOf(chat), (log) => Effect.map(newestHead(log), (head) => messagesUpTo(log, head)))
      ) as PositionedMessages
    }))
  )
  const everything: Entries = Stream.unwrap(Effect.map(linked, (chats) => Stream.fromIterable(chats))).pipe(
    Stream.flatMap(({ messages, suffix }) => withSuffix(partsIn(messages), suffix)),
    Stream.concat(entries)
  )

  const get = Effect.fnUntraced(function* (id: string) {
    const [bare = ""] = id.split("_")
    const span = parseId(bare)
    const chat = span && (yield* linked).find(({ suffix }) => bare + suffix === id)
    if (span === undefined || chat === undefined) return yield* findEntry(entries, id)
    return yield* entryAt(chat.messages, span, id, chat.suffix)
  })

  const unlink = Effect.fnUntraced(function* (id: string) {
    const all = yield* links
    if (all.every(({ chat }) => chat === id)) return yield* linkLog.clear
    for (const { chat, slot } of all) if (chat === id) yield* linkLog.erase(slot)
  })

  const opened: OpenArchive = {
    chats: {
      logOf,
      link: (chat, log) =>
        Effect.flatMap(log.isEmpty, (isEmpty) => (isEmpty ? Effect.asVoid(linkLog.append(chat)) : Effect.void)),
      remove: (chat) => Effect.andThen(clearChat(store, chat), unlink(chat)),
      entries,
      clearEntries: own.clear
    },
    conversation,
    store: Effect.fnUntraced(function* (added: ReadonlyArray<Entry>) {
      for (const lines of yield* inBatches(added, encodeEntry)) yield* own.append(lines.join("\n"))
    }),
    get,
    clear: Effect.gen(function* () {
      for (const { chat } of yield* links) yield* clearChat(store, chat)
      yield* linkLog.clear
      yield* own.clear
    }),
    everything
  }
  return opened
})
