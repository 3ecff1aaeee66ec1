import type * as Prompt from "@effect/ai/Prompt"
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
  if (a.type !== b.type) return false
  if (a.type === "file" && b.type === "file") return a.mediaType === b.mediaType && sameData(a.data, b.data)
  if ("name" in a && "name" in b && (a.id !== b.id || a.name !== b.name)) return false
  if (a.type === "tool-result" && b.type === "tool-result" && a.isFailure !== b.isFailure) return false
  const [left, right] = [modelOutputOf(a), modelOutputOf(b)]
  return left && right ? sameParts(left, right) : textOfPart(a) === textOfPart(b)
}

const sameParts = (a: ReadonlyArray<Part>, b: ReadonlyArray<Part>): boolean =>
  a.length === b.length && a.every((part, i) => samePart(part, b[i]!))

/** Whether the model reads the same in both messages. Options are not compared. */
export const sameContent = (a: Message, b: Message): boolean => {
  if (a.content === b.content) return a.role === b.role
  if (a.role !== b.role || a.role === "system") return false
  return sameParts(partsOf(a), partsOf(b))
}

const optionsOf = (message: Message): string => textOf([message.options, partsOf(message).map((part) => part.options)])

export const sameOptions = (a: Message, b: Message): boolean => Object.is(a, b) || optionsOf(a) === optionsOf(b)

/** How many leading messages two histories share. */
export const sharedPrefix = (a: Messages, b: Messages, same: (a: Message, b: Message) => boolean): number => {
  const end = Math.min(a.length, b.length)
  let length = 0
  while (length < end && (Object.is(a[length], b[length]) || same(a[length]!, b[length]!))) length++
  return length
}

/** How many trailing messages of two histories are the very same. */
export const sharedSuffix = (a: Messages, b: Messages): number => {
  const end = Math.min(a.length, b.length)
  let length = 0
  while (length < end && Object.is(a[a.length - 1 - length], b[b.length - 1 - length])) length++
  return length
}
