/** Makes the records give way to a step that nearly fills the budget, and brings them back afterwards. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type Messages, textOfMessage } from "../../Edit.js"
import { isRecord, type Kind, type Mark, markOf, note, notesIn, withMark } from "../../internal/history/marks.js"
import type { Message } from "../../internal/history/parts.js"
import type { StrategyContext } from "../../internal/strategy/context.js"
import { writeLog } from "./updateLog.js"
import { parseLog } from "./logFormat.js"

/** One message of at most `room` tokens, whose mark holds the records that it stands in for. */
export const standInLog = Effect.fnUntraced(function* (records: Messages, room: number, context: StrategyContext) {
  const entries = notesIn(records, "digest").flatMap((log) => parseLog(textOfMessage(log)))
  const log = (yield* writeLog(entries, room, undefined, context)) ?? note("digest", "…")
  return withMark(log, { held: records.map((record) => ({ text: textOfMessage(record), mark: markOf(record) })) })
})

const isHeld = Schema.is(
  Schema.Array(Schema.Struct({ text: Schema.String, mark: Schema.Struct({ kind: Schema.String }) }))
)

/** The records that a message stands in for. A damaged mark counts as none, and the message itself stands. */
export const heldIn = (message: Message): Messages => {
  const { held } = markOf(message)
  if (held === undefined || !isRecord(message) || !isHeld(held)) return []
  const records = held.map(({ mark, text }) => note(mark.kind as Kind, text, mark as Mark))
  return records.every(isRecord) ? records : []
}

export const withHeldRecords = (messages: Messages): Messages =>
  messages.some((message) => heldIn(message).length > 0)
    ? messages.flatMap((message) => {
        const held = heldIn(message)
        return held.length > 0 ? held : [message]
      })
    : messages
