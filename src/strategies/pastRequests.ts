/**
 * A request that stays when its reply goes would read as a live order, and the next reply in the history as its answer.
 * So it gains a last part which says that it is past. That part moves with it through any later edit.
 */
import * as Prompt from "@effect/ai/Prompt"
import { type Cut, isRequest, kindOf, type Messages, openerOf, partsOf, planCut, textOfMessage } from "../Edit.js"
import { partMarkOf, withPartMark } from "../internal/history/marks.js"
import { filterParts, type Message, type Part, withParts } from "../internal/history/parts.js"

/** A reply is quoted whole or not at all, since half of one can say the opposite. */
const MAX_QUOTED_CHARS = 200

export const isPastNote = (part: Part): boolean => partMarkOf(part).past === true

/** The request as the user wrote it. */
export const withoutPastNote = (message: Message): Message =>
  filterParts(message, (part) => !isPastNote(part)) ?? message

/** The last thing that the assistant did about the request at `at`. */
const lastReplyTo = (messages: Messages, at: number): Message | undefined => {
  let reply: Message | undefined
  for (let next = at + 1; next < messages.length; next++) {
    const message = messages[next]!
    if (message.role === "assistant") reply = message
    // A user may send several messages before the assistant replies to them all.
    else if (isRequest(message) && reply !== undefined) break
    if (partsOf(message).some(isPastNote)) break
  }
  return reply
}

const noteOn = (reply: Message | undefined): string => {
  if (reply === undefined || partsOf(reply).at(-1)?.type !== "text") return "[Past message. What followed was removed.]"
  const text = textOfMessage(reply)
  return text.length > MAX_QUOTED_CHARS
    ? "[Past message, already answered. The reply was removed.]"
    : `[Past message, already answered: ${JSON.stringify(text)}. What followed was removed.]`
}

/** Plans a cut as `planCut` does, with a note on each request that it keeps but parts from what came next. */
export const planCutWithNotes = (messages: Messages, start: number, keep: ReadonlySet<number>): Cut => {
  const cut = planCut(messages, start, keep)
  const opener = openerOf(messages, start)
  const places = [...new Set([...keep, opener])].filter((at) => at >= 0 && at < start).sort((a, b) => a - b)
  const requests = places.map((at, index) => {
    const request = messages[at]!
    if (at === opener || partsOf(request).some(isPastNote)) return request
    const between = messages.slice(at + 1, places[index + 1] ?? start)
    if (between.every((message) => message.role === "system" || kindOf(message) !== undefined)) return request
    const note = Prompt.makePart("text", { text: `\n${noteOn(lastReplyTo(messages, at))}` })
    return withParts(request, [...partsOf(request), withPartMark(note, { past: true })])
  })
  return { ...cut, requests }
}
