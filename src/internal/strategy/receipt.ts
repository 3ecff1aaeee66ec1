import * as Effect from "effect/Effect"
import { TranscriptHandle } from "../archive/TranscriptHandle.js"
import { sumOf } from "../base/collections.js"
import type { Cut } from "../history/cut.js"
import { kindOf, note, notesIn, type Receipt, receiptOf } from "../history/marks.js"
import type { Messages } from "../history/parts.js"
import { pointerToAll } from "./recallPointers.js"
import type { Run } from "./runState.js"

/** A receipt's size at most, bar a long handle, for those that plan before they write one. */
export const RECEIPT_TOKENS = 80

/** The receipts of the cuts in this compaction that led to `messages`. A cut that was discarded has none. */
export const newReceipts = (messages: Messages, { findings }: Run): ReadonlyArray<Receipt> => {
  const standing = notesIn(messages, "receipt")[0]
  return (standing && findings.receipts.get(receiptOf(standing))) ?? []
}

/** A note of what a cut removed. `summaryBy` is who wrote the summary that replaced it, if anyone did. */
export const writeReceipt = Effect.fnUntraced(function* (strategy: string, cut: Cut, run: Run, summaryBy?: string) {
  const handle = yield* (yield* TranscriptHandle).handle
  // The receipt that this one replaces is listed too, so that the earlier listings can still be reached.
  const listed = cut.records.filter((record) => kindOf(record) === "receipt").concat(cut.dropped)
  const pointer = yield* pointerToAll(listed, run)
  const messages = cut.dropped.length
  const tokens = Math.round(sumOf(cut.dropped, run.meter.counter.message))

  const sentences = [
    messages === 1
      ? `1 earlier message (about ${tokens} tokens) was removed.`
      : `${messages} earlier messages (about ${tokens} tokens) were removed.`,
    summaryBy && "The summary of them is second-hand, so check what matters.",
    pointer ? `They are ${pointer}.` : !summaryBy && "Their content is gone from this conversation."
  ]
  const text = `[Compaction receipt: ${sentences.filter(Boolean).join(" ")}]`
  const receipt = { strategy, messages, tokens, by: summaryBy ?? "rule", ...(handle && { handle }) }
  run.findings.receipts.set(receipt, [...newReceipts(cut.records, run), receipt])
  return note("receipt", handle ? `${text}\nPersisted run handle: ${handle}` : text, { receipt })
})
