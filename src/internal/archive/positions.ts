/**
 * A message's position is its index in a chat's whole transcript, not counting the leading system messages. The ids that
 * a model is shown are made of positions: `m4` is a message, `m4p1` one of its parts, and `m4to9` a run of messages.
 */
import { archiveMarkOf, isRecord, partMarkOf } from "../history/marks.js"
import { bodyStart, type Message, type Messages, type Part, partsOf } from "../history/parts.js"
import { lastArchived } from "../history/transcript.js"
import type { Entry } from "./service.js"

export interface Positioned {
  readonly position: number
  readonly message: Message
}

/** The end of a run of batches: how many messages they hold, and the slot of the last. */
export interface Head {
  readonly count: number
  readonly batch: number | undefined
}

/** Where this history's archived messages end. */
export const archivedOf = (history: Messages): Head => {
  const last = history[lastArchived(history)]
  const { batch, position = -1 } = (last && archiveMarkOf(last)) ?? {}
  return { count: position + 1, batch }
}

/** The history's own messages, in order. One that was put among the archived ones by hand has no position. */
export const positioned = (history: Messages): Array<Positioned> => {
  const tail = Math.max(bodyStart(history), lastArchived(history) + 1)
  const { count } = archivedOf(history)
  return history.flatMap((message, at) => {
    const position = at < tail ? archiveMarkOf(message)?.position : count + at - tail
    return position === undefined ? [] : [{ position, message }]
  })
}

const partId = (position: number, index: number): string => `m${position}p${index}`

/** The messages that an id names, from `first` to `last`, and the part if it names only one. */
export interface Span {
  readonly first: number
  readonly last: number
  readonly part: number | undefined
}

export const parseId = (id: string): Span | undefined => {
  const [, first, part, last = first] = /^m(\d{1,9})(?:p(\d{1,9})|to(\d{1,9}))?$/.exec(id) ?? []
  if (first === undefined) return undefined
  return { first: Number(first), last: Number(last), part: part === undefined ? undefined : Number(part) }
}

export const entriesOf = ({ message, position }: Positioned): Array<Extract<Entry, { _tag: "Part" }>> =>
  partsOf(message).map((part, index) => ({ _tag: "Part", id: partId(position, index), role: message.role, part }))

/** Names the parts and messages of a context by where the transcript has them. */
export class TranscriptIds {
  private ids: Map<Part, string> | undefined

  constructor(private readonly history: Messages) {}

  /** A part that a strategy wrote has no id, unless it is a shortened one that names its original. */
  ofPart(part: Part): string | undefined {
    this.ids ??= new Map(
      positioned(this.history)
        .flatMap(entriesOf)
        .map((entry) => [entry.part, entry.id])
    )
    return partMarkOf(part).archive ?? this.ids.get(part)
  }

  /** The id of the run of messages that holds all of these. A summary or a log stands for everything before it. */
  ofMessages(messages: Messages): string | undefined {
    let [first, last] = [messages.some(isRecord) ? 0 : Infinity, -1]
    for (const part of messages.flatMap(partsOf)) {
      const span = parseId(this.ofPart(part) ?? "")
      if (span !== undefined) [first, last] = [Math.min(first, span.first), Math.max(last, span.last)]
    }
    return last < 0 ? undefined : `m${first}to${last}`
  }
}
