/** About how large a history is on the wire. */
import { sumOf } from "../base/collections.js"
import { memo } from "../base/memo.js"
import { textOf } from "../base/text.js"
import { isRequest, kindOf } from "../history/marks.js"
import {
  holdsFile,
  type Message,
  type Messages,
  modelOutputOf,
  type Part,
  partsOf,
  type Placed,
  textOfPart
} from "../history/parts.js"
import { unseenFrom } from "../history/steps.js"
import { fileBytes } from "../providers/fileSizes.js"

/** The JSON around each part and message on the wire, roughly. */
const FRAMING_BYTES = 64
const encoder = new TextEncoder()
const bytesOfText = (text: string): number => encoder.encode(JSON.stringify(text)).length + FRAMING_BYTES

export const bytesOfPart: (part: Part) => number = memo((part: Part) => {
  if (part.type === "file") return fileBytes(part) + FRAMING_BYTES
  const output = modelOutputOf(part)
  if (output !== undefined) return sumOf(output, bytesOfPart)
  return bytesOfText(part.type === "reasoning" ? part.text + textOf(part.options) : textOfPart(part))
})

export const bytesOfMessage = (message: Message): number =>
  message.role === "system" ? bytesOfText(message.content) : sumOf<Part>(message.content, bytesOfPart)

export const bytesOf: (messages: Messages) => number = (messages) => sumOf(messages, bytesOfMessage)

/** Tells the messages that no strategy may remove: system messages, pins, the current request, and what is unseen. */
const fixedIn = (messages: Messages) => {
  const [request, unseen] = [messages.findLastIndex(isRequest), unseenFrom(messages)]
  return (message: Message, at: number): boolean =>
    at === request || at >= unseen || message.role === "system" || kindOf(message) === "pin"
}

export const fixedBytesOf = (messages: Messages): number => bytesOf(messages.filter(fixedIn(messages)))

/** The files, and results with files, that may be removed, oldest first. */
export const oldFilesIn = (messages: Messages): Array<Placed> => {
  const isFixed = fixedIn(messages)
  return messages.flatMap((message, at) =>
    isFixed(message, at)
      ? []
      : partsOf(message).flatMap((part, index) => (holdsFile(part) ? [{ at, index, part }] : []))
  )
}

export const bytesWithoutOldFiles = (messages: Messages): number =>
  bytesOf(messages) - sumOf(oldFilesIn(messages), ({ part }) => bytesOfPart(part))
