/** What the recall tools and the `Archive` service reach: a chat's own transcript, or outside a chat the named conversation. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { ArchiveError } from "../base/errors.js"
import { oneLine } from "../base/text.js"
import { isRequest } from "../history/marks.js"
import { type Messages, partsOf } from "../history/parts.js"
import { contextOf } from "../history/transcript.js"
import { currentChatLogs, identityOf, isLegacy } from "./chatArchive.js"
import { describeEntry, pageCount, pageOf, textOfEntry } from "./entry.js"
import { messagesUpTo } from "./messageBatches.js"
import { archivedOf, parseId, positioned, type Span } from "./positions.js"
import { CurrentTranscript, isRecallTool } from "./recallContext.js"
import { searchEntries } from "./search.js"
import type { Entry, Hit, Service } from "./service.js"
import {
  type Entries,
  entryAt,
  findEntry,
  oldestFirst,
  partsIn,
  partsWithin,
  type PositionedMessages
} from "./entryStreams.js"
import type { ChatLogs, OpenArchive } from "./openArchive.js"

interface Page {
  readonly label: string
  readonly pages: number
  readonly text: string
}

interface Reader {
  readonly entries: Entries
  readonly get: Service["get"]
  readonly read: (id: string, page: number) => Effect.Effect<Page | undefined, ArchiveError>
  readonly search: (query: string, limit?: number) => Effect.Effect<Array<Hit>, ArchiveError>
}

/** A listing is paged by its items, so that only one page of it is ever built. */
const LISTED_PER_PAGE = 50

const lineOf = (entry: Entry): string => `${entry.id} ${describeEntry(entry)}: ${oneLine(textOfEntry(entry), 100)}`

const pageOfEntry = Effect.fnUntraced(function* (entry: Entry | undefined, page: number, entries: Entries) {
  if (entry === undefined) return undefined
  const label = describeEntry(entry)
  if (entry._tag === "Part") {
    const text = textOfEntry(entry)
    return { label, pages: pageCount(text), text: pageOf(text, page) }
  }
  const ids = entry.ids.slice((page - 1) * LISTED_PER_PAGE, page * LISTED_PER_PAGE)
  const listed = Stream.filter(entries, ({ id }) => ids.includes(id))
  const lines = new Map(yield* oldestFirst(Stream.map(listed, (each) => [each.id, lineOf(each)] as const)))
  const text = ids.flatMap((id) => lines.get(id) ?? []).join("\n")
  return { label, pages: Math.ceil(entry.ids.length / LISTED_PER_PAGE), text }
})

/** An earlier search holds the query and its hits, and would be the first match of the next. */
const withoutRecall = (entries: Entries): Entries =>
  Stream.filter(entries, (entry) => !(entry._tag === "Part" && "name" in entry.part && isRecallTool(entry.part.name)))

const conversationReader = ({ everything, get }: OpenArchive): Reader => ({
  entries: everything,
  get,
  read: (id, page) => Effect.flatMap(get(id), (entry) => pageOfEntry(entry, page, everything)),
  search: (query, limit) => searchEntries(withoutRecall(everything), query, limit)
})

const transcriptReader = (history: Messages, chats: ChatLogs | undefined): Reader => {
  const own = positioned(history)
  const head = archivedOf(history)
  const staying = new Map(own.map((each) => [each.position, each]))
  const archived: PositionedMessages =
    chats === undefined || head.count === 0
      ? Stream.fromIterable(own.filter(({ position }) => position < head.count).reverse())
      : Stream.unwrap(Effect.map(chats.logOf(identityOf(history)!.id), (log) => messagesUpTo(log, head))).pipe(
          Stream.map((each) => staying.get(each.position) ?? each)
        )
  const tail = own.filter(({ position }) => position >= head.count).reverse()
  const messages = Stream.concat(Stream.fromIterable(tail), archived)
  const oldEntries: Entries = chats !== undefined && isLegacy(history) ? chats.entries : Stream.empty

  const get = (id: string) => {
    const span = parseId(id)
    return span === undefined ? findEntry(oldEntries, id) : entryAt(messages, span, id)
  }

  const listSpan = Effect.fnUntraced(function* (span: Span, page: number) {
    const end = Math.min(span.last, own.at(-1)?.position ?? -1)
    if (end < span.first) return undefined
    const first = span.first + (page - 1) * LISTED_PER_PAGE
    const last = Math.min(end, first + LISTED_PER_PAGE - 1)
    const lines = yield* oldestFirst(Stream.map(partsWithin(messages, { ...span, first, last }), lineOf))
    const pages = Math.ceil((end - span.first + 1) / LISTED_PER_PAGE)
    return { label: "list of parts", pages, text: lines.join("\n") }
  })

  return {
    entries: Stream.concat(partsIn(messages), oldEntries),
    get,
    read: (id, page) => {
      const span = parseId(id)
      if (span !== undefined && span.part === undefined) return listSpan(span, page)
      return Effect.flatMap(get(id), (entry) => pageOfEntry(entry, page, oldEntries))
    },
    search: (query, limit) => {
      const inContext = new Set(contextOf(history).flatMap(partsOf))
      const isInContext = (entry: Entry): boolean => entry._tag === "Part" && inContext.has(entry.part)
      // The current request often quotes what is sought. It is searched only if the model cannot see all of it.
      const request = own.findLast(({ message }) => isRequest(message))
      const skipped = request && partsOf(request.message).every((part) => inContext.has(part)) ? request : undefined
      const entries = Stream.concat(partsIn(Stream.filter(messages, (each) => each !== skipped)), oldEntries)
      return searchEntries(withoutRecall(entries), query, limit, isInContext)
    }
  }
}

/** What is in reach is decided at each call, so that one layer serves any number of chats. */
const currentReader: (opened: OpenArchive | undefined) => Effect.Effect<Reader> = Effect.fnUntraced(function* (
  opened: OpenArchive | undefined
) {
  const transcript = yield* CurrentTranscript
  if (transcript === undefined) return opened ? conversationReader(opened) : transcriptReader([], undefined)
  return transcriptReader(transcript.history, (yield* currentChatLogs) ?? opened?.chats)
})

/** What the recall tools reach. An unwrapped chat that runs in another chat's tool handler may not read that chat. */
export const toolReader = (opened: OpenArchive | undefined): Effect.Effect<Reader> =>
  Effect.flatMap(CurrentTranscript, (transcript) =>
    transcript?.isInOtherTool ? Effect.succeed(transcriptReader([], undefined)) : currentReader(opened)
  )

export const serviceOf = (opened: OpenArchive): Service => ({
  conversation: opened.conversation,
  store: opened.store,
  get: (id) => Effect.flatMap(currentReader(opened), (reader) => reader.get(id)),
  entries: currentReader(opened).pipe(
    Effect.flatMap((reader) => oldestFirst(reader.entries)),
    // A compaction that was retried wrote its entries twice.
    Effect.map((all) => [...new Map(all.map((entry) => [entry.id, entry])).values()])
  ),
  search: (query, options) => Effect.flatMap(currentReader(opened), (reader) => reader.search(query, options?.limit)),
  clear: opened.clear
})
