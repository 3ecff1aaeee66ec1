import * as Schema from "effect/Schema"
import { isJson } from "../base/json.js"
import { memo } from "../base/memo.js"
import { type Message, type Messages, type Part, userText } from "./parts.js"

/** The key in `options` under which messages and parts carry this library's state. Providers ignore it. */
export const MARK_KEY = "effect-compaction"
const VERSION = 2

const Fingerprint = Schema.Struct({ hash: Schema.String, tokens: Schema.Finite })
export type Fingerprint = typeof Fingerprint.Type

/** The provider's own count of a request and its response, from which later sizes are worked out. */
const Anchor = Schema.Struct({
  /** What the provider reported for the response, cache reads and writes included. */
  input: Schema.Finite,
  output: Schema.Finite,
  /** The length of the history up to and including the response. An edit changes it. */
  chars: Schema.Finite,
  /** The part of `input` that the history does not account for, such as tool definitions. */
  overhead: Schema.Finite,
  system: Fingerprint,
  tools: Schema.optional(Fingerprint),
  /** Decayed sums from which the provider's tokens per estimated token are learnt. */
  fit: Schema.Array(Schema.Finite)
})
export type Anchor = typeof Anchor.Type

/** How often the provider's count has failed to grow with the history, and the most that it has reached. */
const Stall = Schema.Struct({ times: Schema.Finite, peak: Schema.Finite })
export type Stall = typeof Stall.Type

/** Where a chat's older messages are. */
const ArchiveMark = Schema.Struct({
  id: Schema.String,
  /** Whether the chat was written at format 1, and so also reaches its conversation's entries. */
  legacy: Schema.optional(Schema.Boolean),
  /** On a message that the archive holds too: its place after the leading system messages, and the newest batch. */
  position: Schema.optional(Schema.Int),
  batch: Schema.optional(Schema.Int)
})
export type ArchiveMark = typeof ArchiveMark.Type

const Receipt = Schema.Struct({
  strategy: Schema.String,
  messages: Schema.Finite,
  tokens: Schema.Finite,
  by: Schema.String,
  handle: Schema.optional(Schema.String)
})
export type Receipt = typeof Receipt.Type

/** The user-role messages that no user sent as a request. */
export type Kind = "pin" | "summary" | "digest" | "receipt" | "warning" | "filler"

export interface Mark {
  readonly v?: number
  readonly kind?: Kind | undefined
  /** On a pin: a later pin with the same key replaces it. */
  readonly key?: string | undefined
  /** On a pin: whether it is the note of `withNote`, which is rewritten at each compaction. */
  readonly note?: boolean | undefined
  /** On the oldest message of a span whose summary came out no smaller: the tokens of that span. */
  readonly notSmaller?: number | undefined
  /** On a summary: where its text starts, after the label. */
  readonly bodyAt?: number | undefined
  /** On the newest message of a log, or on a summary: hashes of the messages that it records and that have stayed. */
  readonly recorded?: ReadonlyArray<string> | undefined
  /** On the newest message of `auto`'s log: hashes of results that were removed, by which a re-read is known. */
  readonly removed?: ReadonlyArray<string> | undefined
  /** On a folded log: the text that no summariser has read yet, as it was before the fold. */
  readonly unread?: string | undefined
  /** On a log that gave way to a large step: the records to bring back. */
  readonly held?: unknown
  /** On a digest of `auto`: the budget and the length of the history that it left, which needs no second pass. */
  readonly settled?: string | undefined
  readonly receipt?: Receipt | undefined
  /** On a response: who wrote it, its usage, and the input limits learnt so far, by model. */
  readonly model?: string | undefined
  readonly provider?: string | undefined
  /** When its request was sent, in milliseconds since 1970. */
  readonly at?: number | undefined
  readonly anchor?: Anchor | undefined
  readonly limits?: Readonly<Record<string, number>> | undefined
  /** On a response: the limit on output that the model's layer sets. */
  readonly outputLimit?: number | undefined
  /** In place of `anchor`: a count that was not believed. It is kept to be compared with the next. */
  readonly doubted?: Anchor | undefined
  readonly stall?: Stall | undefined
  /** Beside `limits`: the most bytes that a request is known to take. */
  readonly maxBytes?: number | undefined
  /** On a response whose signed thinking covers a warning: the text of that warning. */
  readonly warning?: string | undefined
  /** On the last message that a compaction covers: what stands for everything up to there. */
  readonly checkpoint?: unknown
  readonly archive?: ArchiveMark | undefined
  /** On a response that holds a native compaction block: the provider that reads nothing before it. */
  readonly boundary?: string | undefined
  /** On the last message of a failed turn: the fingerprint of that turn's prompt, which is already stored. */
  readonly retry?: string | undefined
  /** In storage only: the text parts that were joined into one. */
  readonly texts?: unknown
}

export interface PartMark {
  readonly v?: number
  /** `cleared`: only a placeholder is left. `cut`: some of the original is. */
  readonly edit?: "cleared" | "cut" | undefined
  /** On a cut part: the most characters of the original that it may hold. */
  readonly kept?: number | undefined
  /** On an edited result: whether the tool gave an object, as some providers need. */
  readonly wasObject?: boolean | undefined
  /** On a text part added to a request whose reply was removed, to say so. */
  readonly past?: boolean | undefined
  /** The archive entry that holds the original. */
  readonly archive?: string | undefined
  /** In storage only: what a file's data was before it became a string. */
  readonly data?: "bytes" | "url" | undefined
}

export const NO_MARK = {}

export const markOf = (message: Message): Mark => (message.options?.[MARK_KEY] as Mark | undefined) ?? NO_MARK
export const partMarkOf = (part: Part): PartMark => (part.options?.[MARK_KEY] as PartMark | undefined) ?? NO_MARK

/** Adds fields to a mark. `undefined` removes a field, and a mark with no field left is removed. */
const marked = <A extends Message | Part>(self: A, fields: object): A => {
  const { [MARK_KEY]: old, ...options }: Record<string, unknown> = self.options ?? {}
  const merged = (old === undefined ? fields : { ...old, ...fields }) as Record<string, unknown>
  const mark: Record<string, unknown> = { v: (old as Mark | undefined)?.v ?? merged.v ?? VERSION }
  let empty = true
  for (const key in merged) {
    if (key === "v" || merged[key] === undefined) continue
    mark[key] = merged[key]
    empty = false
  }
  if (!empty) options[MARK_KEY] = mark
  return { ...self, options }
}

export const withMark: <M extends Message>(message: M, fields: Mark) => M = marked
export const withPartMark: <P extends Part>(part: P, fields: PartMark) => P = marked

/** A user-role message that the library writes. */
export const note = (kind: Kind, text: string, fields?: Mark): Extract<Message, { role: "user" }> =>
  withMark(userText(text), { ...fields, kind })

export const kindOf = (message: Message): Kind | undefined =>
  message.role === "user" ? markOf(message).kind : undefined

/** Whether a user sent this message as a request. */
export const isRequest = (message: Message): boolean => message.role === "user" && kindOf(message) === undefined

/** Whether this message stands in for removed history. */
export const isRecord = (message: Message): boolean => {
  const kind = kindOf(message)
  return kind === "summary" || kind === "digest" || kind === "receipt"
}

export const isSummaryOrLog = (message: Message): boolean => isRecord(message) && kindOf(message) !== "receipt"

/** The pins, summaries and so on of one kind. */
export const notesIn = (messages: Messages, kind: Kind): Messages =>
  messages.filter((message) => kindOf(message) === kind)

export const summaryIn = (messages: Messages): Message | undefined =>
  messages.find((message) => kindOf(message) === "summary")

const isReceipt = Schema.is(Receipt)
const isAnchor = memo<object, boolean>(Schema.is(Anchor))

/** A stored mark may have been damaged, and a damaged one counts as none. */
export const anchorOf = (message: Message, field: "anchor" | "doubted" = "anchor"): Anchor | undefined => {
  const anchor = markOf(message)[field]
  return isJson(anchor) && isAnchor(anchor) ? anchor : undefined
}

export const stallOf = (message: Message): Stall | undefined => {
  const { stall } = markOf(message)
  return stall !== undefined && Schema.is(Stall)(stall) ? stall : undefined
}

export const archiveMarkOf = (message: Message): ArchiveMark | undefined => {
  const { archive } = markOf(message)
  return archive !== undefined && Schema.is(ArchiveMark)(archive) ? archive : undefined
}

export const receiptOf = (message: Message): Receipt | undefined => {
  const { receipt } = markOf(message)
  return receipt !== undefined && isReceipt(receipt) ? receipt : undefined
}

export const stringsMarkOf = (message: Message, field: "recorded" | "removed"): ReadonlyArray<string> => {
  const strings = markOf(message)[field]
  return Array.isArray(strings) ? strings : []
}

/** Whether a part is only a placeholder (`cleared`), or what is left of a longer one (`cut`). */
export const editOf = (part: Part): PartMark["edit"] => partMarkOf(part).edit
