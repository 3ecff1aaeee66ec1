import type * as Prompt from "@effect/ai/Prompt"
import { isEmpty } from "../base/json.js"
import { textOf } from "../base/text.js"
import { type Message, type Messages, modelOutputOf, type Part, partsOf, textOfPart } from "./parts.js"

const sameData = (a: Prompt.FilePart["data"], b: Prompt.FilePart["data"]): boolean =>
  a === b ||
  (a instanceof Uint8Array && b instanceof Uint8Array
    ? a.length === b.length && a.every((byte, i) => byte === b[i])
    : a instanceof URL && String(a) === String(b))

/** Whether the model reads the same in both parts. Options are not compared. */
export const samePart = (a: Part, b: Part): boolean => {
  if (a === b) return true
  const type = a.type
  if (type !== b.type) return false
  if (type === "text") return textOfPart(a) === textOfPart(b)
  if (a.type === "file" && b.type === "file") return a.mediaType === b.mediaType && sameData(a.data, b.data)
  const differIn = (field: "id" | "name" | "isFailure"): boolean =>
    (a as Prompt.ToolResultPart)[field] !== (b as Prompt.ToolResultPart)[field]
  if (type === "tool-call" || type === "tool-result") {
    if (differIn("id") || differIn("name") || (type === "tool-result" && differIn("isFailure"))) return false
  }
  const [left, right] = [modelOutputOf(a), modelOutputOf(b)]
  return left && right ? sameParts(left, right) : textOfPart(a) === textOfPart(b)
}

const sameParts = (a: ReadonlyArray<Part>, b: ReadonlyArray<Part>): boolean =>
  a.length === b.length && a.every((part, i) => samePart(part, b[i]!))

/** Whether the model reads the same in both messages. Options are not compared. */
export const sameContent = (a: Message, b: Message): boolean => {
  const role = a.role
  if (role !== b.role) return false
  return a.content === b.content || (role !== "system" && sameParts(partsOf(a), partsOf(b)))
}

const sameOwnOptions = (a: Message | Part, b: Message | Part): boolean => {
  const [left, right] = [a.options, b.options]
  return left === right || (isEmpty(left) && isEmpty(right)) || textOf(left) === textOf(right)
}

/** Whether two messages, and each of their parts, have the same options. */
export const sameOptions = (a: Message, b: Message): boolean => {
  if (a === b) return true
  const [left, right] = [partsOf(a), partsOf(b)]
  return (
    sameOwnOptions(a, b) && left.length === right.length && left.every((part, i) => sameOwnOptions(part, right[i]!))
  )
}

/** How many leading messages two histories share. */
export const sharedPrefix = (a: Messages, b: Messages, same: (a: Message, b: Message) => boolean): number => {
  const end = Math.min(a.length, b.length)
  let length = 0
  while (length < end && (a[length] === b[length] || same(a[length]!, b[length]!))) length++
  return length
}

/** How many trailing messages of two histories are the very same. */
export const sharedSuffix = (a: Messages, b: Messages): number => {
  const end = Math.min(a.length, b.length)
  let length = 0
  while (length < end && a[a.length - 1 - length] === b[b.length - 1 - length]) length++
  return length
}

/** The messages of `after` that are not the very same as one in `before`. */
export const notIn = (before: Messages, after: Messages): Messages => {
  const changed = after.slice(0, after.length - sharedSuffix(before, after)).filter((each, at) => each !== before[at])
  if (changed.length === 0) return changed
  const known = new Set(before)
  return changed.filter((message) => !known.has(message))
}
