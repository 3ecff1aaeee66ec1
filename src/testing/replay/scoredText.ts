/** The scorer's reading of a conversation. No strategy may import it, or that strategy's scores would be flattered. */
import { memo } from "../../internal/base/memo.js"
import { type Message, modelOutputOf, type Part, partsOf, textOfPart } from "../../internal/history/parts.js"

/** The strings of a JSON value, decoded, so that an escaped line break or quote reads as it does in a file. */
const stringsIn = (value: unknown, withKeys: boolean): Array<string> => {
  const strings: Array<string> = []
  const seen = new Set<object>()
  for (const pending = [value]; pending.length > 0;) {
    const next = pending.pop()
    if (typeof next === "string") strings.push(next)
    if (typeof next !== "object" || next === null || seen.has(next) || ArrayBuffer.isView(next)) continue
    seen.add(next)
    for (const [key, item] of Object.entries(next).reverse()) {
      pending.push(item)
      if (withKeys && !Array.isArray(next)) pending.push(key)
    }
  }
  return strings
}

const stringsOfPart = (part: Part): ReadonlyArray<string> => {
  // The keys of a call come from the tool's schema, while those of a result are data.
  if (part.type === "tool-call") return stringsIn(part.params, false)
  if (part.type === "tool-result" && modelOutputOf(part) === undefined) return stringsIn(part.result, true)
  return [textOfPart(part)]
}

/** All that a message shows the model, reasoning included. */
export const shownBy: (message: Message) => string = memo((message: Message) =>
  message.role === "system" ? message.content : partsOf(message).flatMap(stringsOfPart).join("\n")
)

/** The arguments of all of a message's tool calls. */
export const argumentsOf = (message: Message): string =>
  partsOf(message)
    .flatMap((part) => (part.type === "tool-call" ? stringsOfPart(part) : []))
    .join("\n")

/** A word is ASCII letters, digits and underscores, with any dots and hyphens between them. A slash ends it. */
const WORD = /\w(?:[\w.-]*\w)?/g
const LETTER = /[a-z]/i
const DISTINCTIVE = /[\d_]|\.[a-z]{1,5}$|[a-z][A-Z]/

/**
 * Words of 6 to 80 characters with a letter and also a digit, an underscore, a file extension (a last dot and one to
 * five small letters) or an inner capital (one that follows a small letter). In order, with repeats.
 */
export const namesIn = (text: string): Array<string> =>
  (text.match(WORD) ?? []).filter(
    (word) => word.length >= 6 && word.length <= 80 && LETTER.test(word) && DISTINCTIVE.test(word)
  )

/** As `cat -n`, `grep -n` and agents' file viewers write it. */
const LINE_NUMBER = /^\d+[\t→:|]/

/** Lines of 30 or more characters, once trimmed and without a leading line number. */
export const linesIn = (text: string): Array<string> =>
  text
    .split("\n")
    .map((line) => line.trim().replace(LINE_NUMBER, "").trimStart())
    .filter((line) => line.length >= 30)
