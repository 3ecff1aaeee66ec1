/** Which steps a log or a summary has yet to take in. A step may stay in the context long after it was recorded. */
import { kindOf, type Messages, partsOf, textOfPart } from "../../Edit.js"
import { memo } from "../../internal/base/memo.js"
import { hashOf } from "../../internal/base/text.js"
import { stringsMarkOf } from "../../internal/history/marks.js"
import type { Message } from "../../internal/history/parts.js"
import { isPastNote } from "../pastRequests.js"

/** The same for a message whose results have since been cut, or whose reasoning has gone. */
const keyOf = memo((message: Message): string => {
  const parts = partsOf(message).filter((part) => part.type !== "reasoning" && !isPastNote(part))
  const ids = parts.flatMap((part) => ("id" in part ? part.id : []))
  return hashOf(JSON.stringify([message.role, ids.length > 0 ? ids : parts.map(textOfPart)]))
})

const isStep = (message: Message): boolean => message.role !== "system" && kindOf(message) === undefined

export interface Unrecorded {
  /** In order and with no gaps, up to the last step that the edit changed. */
  readonly steps: Messages
  /** For the new record's mark: the keys of the recorded messages that stay. */
  readonly recorded: ReadonlyArray<string>
}

/** `record` is the newest one in `before`. */
export const unrecorded = (before: Messages, after: Messages, record: Message | undefined): Unrecorded => {
  const [old, kept] = [before.filter(isStep), after.filter(isStep)]
  const keptParts = new Set(kept.flatMap(partsOf))
  let end = old.findLastIndex((message) => partsOf(message).some((part) => !keptParts.has(part))) + 1
  while (end > 0 && old[end]?.role === "tool") end++

  // Recorded messages lead the history, though another strategy may have removed some of them since.
  const keys = record === undefined ? [] : stringsMarkOf(record, "recorded")
  let start = 0
  for (let next = 0; start < old.length; start++) {
    next = keys.indexOf(keyOf(old[start]!), next) + 1
    if (next === 0) break
  }
  const untouched = old.length - Math.max(start, end)
  return { steps: old.slice(start, end), recorded: kept.slice(0, Math.max(0, kept.length - untouched)).map(keyOf) }
}
