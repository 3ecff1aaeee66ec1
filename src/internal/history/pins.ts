/** Which pins are in force. One that a later pin replaces stays until the next compaction, to spare the cache. */
import { memo } from "../base/memo.js"
import { oneLine } from "../base/text.js"
import { factsOfAll } from "./historyFacts.js"
import { kindOf, markOf } from "./marks.js"
import { factsOf, pinKeyOf } from "./messageFacts.js"
import { editMessages, type Message, type Messages, partsOf, textOfMessage, userText, withParts } from "./parts.js"

/** The note of `withNote` is a pin, so that it is counted and kept as one, and neither logged nor summarised. */
export const isNote: (message: Message) => boolean = memo(
  (message) => kindOf(message) === "pin" && markOf(message).note === true
)

/** Returns the same array if no pin has been replaced. */
export const withoutReplacedPins = (messages: Messages): Messages => {
  const newest = new Map<string | undefined, number>()
  messages.forEach((message, at) => newest.set(pinKeyOf(message), at))
  return editMessages(messages, (message, at) => {
    const key = pinKeyOf(message)
    return key === undefined || newest.get(key) === at ? message : undefined
  })
}

/** The pins that no later one replaces. */
export const currentPins = (messages: Messages): Messages =>
  withoutReplacedPins(messages.filter((message) => factsOf(message).kind === "pin"))

const QUOTED_CHARS = 80

const replacing = memo((earlier: Message) =>
  memo((pin: Message): Message => {
    if (textOfMessage(earlier) === textOfMessage(pin)) return pin
    const quoted = JSON.stringify(oneLine(textOfMessage(earlier), QUOTED_CHARS))
    const notice = userText(`\n[This replaces the earlier message ${quoted}, which no longer holds.]`)
    return withParts(pin, [...partsOf(pin), ...partsOf(notice)])
  })
)

/** For a request: each pin that replaces one still in view says so. It depends only on what comes before that pin. */
export const withReplacementsSaid = (messages: Messages): Messages => {
  const { keyedPins } = factsOfAll(messages)
  if (keyedPins.length < 2) return messages
  const [said, newest] = [messages.slice(), new Map<string | undefined, Message>()]
  for (const at of keyedPins) {
    const pin = messages[at]!
    const earlier = newest.get(pinKeyOf(pin))
    newest.set(pinKeyOf(pin), pin)
    if (earlier !== undefined) said[at] = replacing(earlier)(pin)
  }
  return said
}
