/**
 * A chat's messages in a log. Each batch names the one before it, so a history reads only the batches that led to it,
 * whatever a fork, a rewind or another writer has added to the same log.
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { ArchiveError } from "../base/errors.js"
import { isJson, tryParse } from "../base/json.js"
import { textOf } from "../base/text.js"
import { withMark } from "../history/marks.js"
import { type Message, type Messages, partsOf } from "../history/parts.js"
import { decodeMessage, jsonOfPart } from "../history/storedForm.js"
import { archiveError, downFrom, inBatches, type Log } from "./batchStore.js"
import type { Head, Positioned } from "./positions.js"

const isBatch = Schema.is(
  Schema.Struct({
    v: Schema.Literal(2),
    previous: Schema.optional(Schema.Int),
    from: Schema.Int,
    messages: Schema.Array(Schema.Unknown)
  })
)

const readBatch = (log: Log, slot: number) =>
  Effect.map(log.read(slot), (text) => {
    const batch = tryParse(text ?? "")
    return isBatch(batch) && batch.messages.every(isJson) ? batch : undefined
  })

const encode = (message: Message): string => {
  const { options, role } = withMark(message, { archive: undefined, checkpoint: undefined })
  const content =
    message.role === "system" ? JSON.stringify(message.content) : `[${partsOf(message).map(jsonOfPart).join()}]`
  return `{"role":"${role}","content":${content},"options":${textOf(options)}}`
}

const encodeBatch = ({ batch, count }: Head, lines: ReadonlyArray<string>): string =>
  `{"v":2,${batch === undefined ? "" : `"previous":${batch},`}"from":${count},"messages":[${lines.join()}]}`

/**
 * Gives the slot of the last batch. Batches that an earlier attempt wrote are reused, so a move that keeps running out
 * of time gets further each time. The last is always written, which makes it the log's newest.
 */
export const appendMessages = Effect.fnUntraced(function* (log: Log, from: Head, messages: Messages) {
  let head = from
  const batches = yield* inBatches(messages, encode)
  for (const lines of batches) {
    const text = encodeBatch(head, lines)
    const written = lines === batches.at(-1) ? undefined : yield* log.find(text, head.batch)
    head = { batch: written ?? (yield* log.append(text, head.batch)), count: head.count + lines.length }
  }
  return head.batch
})

/** Records a rewind as a batch with no messages, for readers that start from `newestHead`. */
export const endAt = (log: Log, head: Head): Effect.Effect<void, ArchiveError> =>
  Effect.asVoid(log.append(encodeBatch(head, []), head.batch))

/** The messages up to `head`, newest first. Where a batch is missing it ends, or fails if `whole` is set. */
export const messagesUpTo = (log: Log, head: Head, whole = false): Stream.Stream<Positioned, ArchiveError> =>
  Stream.suspend(() => {
    let { batch: next, count: end } = head
    const read = Effect.fnUntraced(function* (slot: number) {
      const batch = slot === next ? yield* readBatch(log, slot) : undefined
      if (batch === undefined || batch.from + batch.messages.length < end) return []
      const messages = batch.messages.slice(0, Math.max(0, end - batch.from))
      next = batch.previous
      end = Math.min(end, batch.from)
      return messages
        .map((each, at) => ({ position: batch.from + at, message: decodeMessage(each as never) }))
        .reverse()
    })
    const missing = () =>
      archiveError("read", `The batch with message ${end - 1} of this chat is missing from the archive's store`)
    const failIfShort = Stream.suspend(() => (whole && end > 0 ? Stream.fail(missing()) : Stream.empty))
    return Stream.concat(downFrom(head.batch ?? -1, read), failIfShort)
  })

/** The head of the batch that was written last, for a reader that has no history to start from. */
export const newestHead = Effect.fnUntraced(function* (log: Log) {
  for (let slot = (yield* log.length) - 1; slot >= 0; slot--) {
    const batch = yield* readBatch(log, slot)
    if (batch !== undefined) return { batch: slot, count: batch.from + batch.messages.length } as Head
  }
  return { batch: undefined, count: 0 } as Head
})
