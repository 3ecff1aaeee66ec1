import * as Effect from "effect/Effect"
import { pointerTo } from "../archive/Shelf.js"
import { TranscriptHandle } from "../archive/TranscriptHandle.js"
import type { Cut } from "../history/cut.js"
import { kindOf, note } from "../history/marks.js"
import { sumOf } from "../measure/counter.js"
import type { Run } from "./run.js"

/** A receipt's size at most, bar a long handle, for those that plan before they write one. */
export const RECEIPT_TOKENS = 80

/** A note of what a cut removed. `summaryBy` is who wrote the summary that replaced it, if anyone did. */
export const writeReceipt = Effect.fnUntraced(function* (strategy: string, cut: Cut, run: Run, summaryBy?: string) {
  const handle = yield* (yield* TranscriptHandle).handle
  // The receipt that this one replaces is listed too, so that the earlier listings can still be reached.
  const listed = cut.records.filter((record) => kindOf(record) === "receipt").concat(cut.dropped)
  const listing = run.shelf && (yield* run.shelf.keepAll(listed))
  const messages = cut.dropped.length
  const tokens = Math.round(sumOf(cut.dropped, run.meter.counter.message))

  const sentences = [
    `${messages} earlier messages (about ${tokens} tokens) were removed.`,
    summaryBy && "The summary of them is second-hand, so check what matters.",
    listing ? `They are ${pointerTo(listing)}.` : !summaryBy && "Their content is gone from this conversation."
  ]
  const text = `[Compaction receipt: ${sentences.filter(Boolean).join(" ")}]`
  const receipt = { strategy, messages, tokens, by: summaryBy ?? "rule", ...(handle && { handle }) }
  return note("receipt", handle ? `${text}\nPersisted run handle: ${handle}` : text, { receipt })
})
