/** A message of an SDK call as a turn takes it. */
import { isBlank } from "../internal/base/text.js"
import { filterParts, type Message, type Part } from "../internal/history/parts.js"
import { toMessage } from "./messages.js"

/** Anthropic's provider opens each stream with a part that holds its usage. The SDK stores it, and it is never sent. */
const STREAM_RECORD = "anthropic.message_start"

const isSaid = (part: Part): boolean =>
  part.type === "text" ? !isBlank(part.text) : !("kind" in part && part.kind === STREAM_RECORD)

/** The SDK stores the blank text that some models write before a call. A repair of each would cost their thinking. */
export const toHistory = (given: unknown, at: number): Message => {
  const message = toMessage(given, at)
  return (message.role === "assistant" && filterParts(message, isSaid)) || message
}
