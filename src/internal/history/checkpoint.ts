/**
 * A checkpoint says what stands for a transcript's messages up to the one that carries it. It refers to kept messages
 * and parts by their place after the leading system messages, so that the system prompt can be replaced.
 */
import * as Prompt from "@effect/ai/Prompt"
import * as Schema from "effect/Schema"
import { isJson, objectOf } from "../base/json.js"
import { memo } from "../base/memo.js"
import { codeAt } from "../base/text.js"
import { sameOptions } from "./equal.js"
import { kindOf, markOf, withMark } from "./marks.js"
import { isOfTranscript } from "./messageFacts.js"
import { type Message, type Messages, type Part, partsOf, textOfPart } from "./parts.js"
import { decodePart, jsonOfPart } from "./storedForm.js"

/** A run of messages, as its first index and the index after its last; or a part, as its message and its index there. */
const Pair = Schema.Array(Schema.Int)

const Written = Schema.Struct({
  role: Schema.String,
  options: Schema.Unknown,
  /** Each is a `Pair` or an encoded part. */
  parts: Schema.Array(Schema.Unknown)
})
type Written = typeof Written.Type

const Checkpoint = Schema.Struct({
  /** Of the messages that it covers. */
  hash: Schema.String,
  /** Each is a `Pair` or a message that the compaction has `Written`. */
  context: Schema.Array(Schema.Unknown)
})
export type Checkpoint = typeof Checkpoint.Type

const [isPair, isWritten, isCheckpoint] = [Schema.is(Pair), Schema.is(Written), Schema.is(Checkpoint)]

const mix = (hash: number, word: number): number => {
  const product = Math.imul(hash ^ word, 0x9e3779b1)
  return product ^ (product >>> 15)
}

/** Every load reads all of a transcript's text, so this takes two characters at a time and builds no string. */
const mixText = (seed: number, text: string): number => {
  const { length } = text
  let hash = mix(seed, length)
  let at = 0
  for (; at < length - 1; at += 2) hash = mix(hash, codeAt(text, at) | (codeAt(text, at + 1) << 16))
  return at < length ? mix(hash, codeAt(text, at)) : hash
}

/** It covers what the model reads, and so survives storage. */
const hashOfMessage = memo((message: Message): number => {
  if (message.role === "system") return mixText(0, message.content)
  const mixPart = (hash: number, part: Part) => mixText(hash, part.type === "file" ? part.mediaType : textOfPart(part))
  return partsOf(message).reduce(mixPart, mixText(1, kindOf(message) ?? message.role))
})

const hashOfAll = (covered: Messages): string =>
  (covered.reduce((hash, message) => mix(hash, hashOfMessage(message)), covered.length) >>> 0).toString(36)

/** A message as the context holds it, without the marks that belong to the transcript. */
export const inContext: (message: Message) => Message = memo((message) =>
  isOfTranscript(markOf(message))
    ? withMark(message, { archive: undefined, checkpoint: undefined, warning: undefined })
    : message
)

/** Whether a message of the context is this message of the transcript, unedited. */
export const standsFor = (message: Message, original: Message): boolean =>
  message.content === original.content && sameOptions(message, inContext(original))

/** What each written message decodes to. It keeps its identity, and so its count, from one turn to the next. */
const decoded = new WeakMap<Written, Message>()

export const encodeCheckpoint = (covered: Messages, context: Messages): Checkpoint => {
  const messageAt = new Map<unknown, number>(covered.map(({ content }, at) => [content, at]))
  const partAt = new Map<Part, ReadonlyArray<number>>()
  covered.forEach((message, at) => partsOf(message).forEach((part, index) => partAt.set(part, [at, index])))

  const items: Array<Array<number> | Written> = []
  for (const message of context) {
    const run = items.at(-1)
    const next = Array.isArray(run) ? covered[run[1]!] : undefined
    const at = messageAt.get(message.content)
    if (Array.isArray(run) && next !== undefined && standsFor(message, next)) run[1]!++
    // The text of a system message cannot be edited.
    else if (at !== undefined && (message.role === "system" || standsFor(message, covered[at]!)))
      items.push([at, at + 1])
    else {
      const parts = partsOf(message).map((part) => partAt.get(part) ?? JSON.parse(jsonOfPart(part)))
      const written = { role: message.role, options: JSON.parse(JSON.stringify(message.options ?? {})), parts }
      decoded.set(written, message)
      items.push(written)
    }
  }
  return { hash: hashOfAll(covered), context: items }
}

const decodeWritten = (written: Written, covered: Messages): Message | undefined => {
  const content = written.parts.map((part) => {
    if (!isPair(part)) return isJson(part) ? decodePart(part) : undefined
    const message = covered[part[0]!]
    return message && partsOf(message)[part[1]!]
  })
  if (content.includes(undefined)) return undefined
  const message = Prompt.makeMessage(written.role as "user", { content, options: objectOf(written.options) } as never)
  decoded.set(written, message)
  return message
}

/** The context that a checkpoint stands for, unless it is damaged or its messages have been changed. */
export const decodeCheckpoint = (checkpoint: unknown, covered: Messages): Messages | undefined => {
  if (!isCheckpoint(checkpoint) || checkpoint.hash !== hashOfAll(covered)) return undefined
  const context = checkpoint.context.flatMap((item): ReadonlyArray<Message | undefined> => {
    if (Array.isArray(item)) return covered.slice(item[0], item[1]).map(inContext)
    return [decoded.get(item as Written) ?? (isWritten(item) ? decodeWritten(item, covered) : undefined)]
  })
  return context.includes(undefined) ? undefined : (context as Messages)
}

/** The indexes of the covered messages that a checkpoint refers to, whole or for a part. */
export const referredTo = (checkpoint: unknown): Array<number> =>
  (isCheckpoint(checkpoint) ? checkpoint.context : []).flatMap((item) => {
    if (isPair(item)) return Array.from({ length: item[1]! - item[0]! }, (_, index) => item[0]! + index)
    return isWritten(item) ? item.parts.filter(isPair).map((pair) => pair[0]!) : []
  })
