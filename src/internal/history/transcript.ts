/** A transcript holds everything that was said. The context, which is what the model knows, is a view of it. */
import { memo } from "../base/memo.js"
import { decodeCheckpoint, encodeCheckpoint, inContext, standsFor } from "./checkpoint.js"
import { factsOfAll } from "./historyFacts.js"
import { archiveMarkOf, kindOf, markOf, note, withMark } from "./marks.js"
import { factsOf, isOfResponse } from "./messageFacts.js"
import { bodyStart, type Message, type Messages, partsOf } from "./parts.js"
import { unpack } from "./storedForm.js"

/** Older checkpoints serve only a rewind, and each holds its own summary and excerpts. */
const CHECKPOINTS_KEPT = 2

/** A message as the context holds it. If a warning was sent just before it and is saved in its mark, that comes first. */
const expand: (message: Message) => Messages = memo((message) => {
  const { warning } = markOf(message)
  return typeof warning === "string" ? [note("warning", warning), inContext(message)] : [inContext(message)]
})

/** The newest checkpoint that still holds: the index of its message, and what stands for the messages up to there. */
export const newestCheckpoint = (
  transcript: Messages
): { readonly at: number; readonly context: Messages } | undefined => {
  const start = bodyStart(transcript)
  for (let at = transcript.length - 1; at >= start; at--) {
    const { checkpoint } = markOf(transcript[at]!)
    const context = checkpoint === undefined ? undefined : decodeCheckpoint(checkpoint, transcript.slice(start, at + 1))
    if (context !== undefined) return { at, context }
  }
  return undefined
}

const unpackOnce = memo(unpack)

const unpacked = (message: Message): Message => {
  const { hasFile, mark } = factsOf(message)
  return hasFile || mark.texts !== undefined ? unpackOnce(message) : message
}

/**
 * What the model knows. It is the same array if the history has none of a transcript's marks. Copy an array that a
 * caller may still edit, as for `factsOfAll`.
 */
export const contextOf = (history: Messages): Messages => {
  if (!factsOfAll(history).isTranscript) return history
  // A stock chat that has just been loaded holds its messages as they were stored.
  const transcript = history.map(unpacked)
  const start = bodyStart(transcript)
  const { at = start - 1, context = [] } = newestCheckpoint(transcript) ?? {}
  return [...transcript.slice(0, start).map(inContext), ...context, ...transcript.slice(at + 1).flatMap(expand)]
}

/** The index of the last message that an archive holds too, or -1. */
export const lastArchived = (transcript: Messages): number =>
  factsOfAll(transcript).hasArchive
    ? transcript.findLastIndex((message) => archiveMarkOf(message)?.position !== undefined)
    : -1

/** The transcript with a checkpoint by which its context is `context`. It covers as few messages as it can. */
export const withCheckpoint = (transcript: Messages, context: Messages): Messages => {
  const start = bodyStart(transcript)
  if (start === transcript.length) return transcript
  // The newest checkpoint must also be the last, and nothing that is archived can be part of the tail.
  const archived = lastArchived(transcript)
  const least = Math.max(start, newestCheckpoint(transcript)?.at ?? -1, archived)
  let [at, end] = [transcript.length - 1, context.length]
  for (; at > least; at--) {
    const expanded = expand(transcript[at]!)
    const from = end - expanded.length
    if (from < start || !expanded.every((message, index) => isSame(context[from + index]!, message))) break
    end = from
  }
  const checkpoint = encodeCheckpoint(transcript.slice(start, at + 1), context.slice(start, end))
  const marked = transcript.with(at, withMark(transcript[at]!, { checkpoint }))
  let kept = 0
  // The last archived message keeps its checkpoint, without which the messages that stayed would make no sense.
  for (let index = marked.length - 1; index >= Math.max(start, archived + 1); index--) {
    if (markOf(marked[index]!).checkpoint === undefined || (index <= at && ++kept <= CHECKPOINTS_KEPT)) continue
    marked[index] = withMark(marked[index]!, { checkpoint: undefined })
  }
  return marked
}

const isSame = (message: Message, expanded: Message): boolean =>
  kindOf(expanded) === "warning" ? kindOf(message) === "warning" : standsFor(message, expanded)

/** Marks that only the newest responses need are removed from the others once this many have them. */
const MOST_MARKED_RESPONSES = 128
const MARKED_RESPONSES_KEPT = 16

/** Keeps a long transcript close to its size in a stock chat. Hidden reasoning keeps its count while it is in view. */
export const withoutOldAnchors = (transcript: Messages): Messages => {
  if (factsOfAll(transcript).markedResponses <= MOST_MARKED_RESPONSES) return transcript
  const covered = newestCheckpoint(transcript)?.at ?? -1
  const isSpare = (message: Message, at: number): boolean =>
    isOfResponse(factsOf(message).mark) &&
    (at <= covered || partsOf(message).every((part) => part.type !== "reasoning"))
  const spare = transcript.flatMap((message, at) => (isSpare(message, at) ? [at] : []))
  if (spare.length <= MOST_MARKED_RESPONSES) return transcript
  const old = new Set(spare.slice(0, -MARKED_RESPONSES_KEPT))
  const none = {
    anchor: undefined,
    at: undefined,
    doubted: undefined,
    stall: undefined,
    model: undefined,
    provider: undefined,
    limits: undefined,
    maxBytes: undefined
  }
  return transcript.map((message, at) => (old.has(at) ? withMark(message, none) : message))
}
