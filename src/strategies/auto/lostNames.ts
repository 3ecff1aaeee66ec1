import { kindOf, type Messages, partsOf } from "../../Edit.js"
import { itemsIn, type Work } from "../../internal/base/yielding.js"
import { stringsOf } from "../../internal/history/stringsInParts.js"
import type { Count } from "../../internal/measure/counter.js"
import { withoutSecretFields, withoutCredentials } from "./secrets.js"

/** From 5 to 120 characters. A slash ends a name, so that a directory is listed once and not with each of its files. */
const TOKEN = /\w[\w.@-]{3,118}\w/g
/** What ordinary words lack: a digit or an underscore, a capital inside, or a dot inside. */
const DISTINCT = /[\d_]|[a-z][A-Z]|\w\.[A-Za-z]|[A-Z]{2}[a-z]/
/** Five digits or more are an id. Shorter numbers, dates and anything that opens on a decimal are too many to list. */
const NOT_A_NUMBER = /^(?!\d.*\.\d|\d{4}-\d\d-\d\dT).*[A-Za-z]|^\d+$/

const isName = (token: string): boolean => DISTINCT.test(token) && NOT_A_NUMBER.test(token)

/** Calls `f` on each identifier, file name, id and e-mail address in a text: what cannot be guessed once it is gone. */
export const forEachName = (text: string, f: (name: string) => void): void => {
  for (const token of text.match(TOKEN) ?? []) if (isName(token)) f(token)
}

/** Longer texts are read only this far. */
const MOST_CHARS = 50_000
/** A name that the agent has itself used is far likelier to be used again than one that it has only been shown. */
const SHOWN_WEIGHT = 1 / 6
/** In a text with more names than this, such as a listing, no one of them says much. */
const CROWD = 200

/** The likeliest to be needed of the names in the parts that an edit removed, and in none of the `shown` texts, in about `room` tokens. */
export function* lostNames(
  before: Messages,
  after: Messages,
  shown: ReadonlyArray<string>,
  room: number,
  count: Count
): Work<string> {
  const namesIn = function* (texts: ReadonlyArray<string>): Work<Set<string>> {
    const names = new Set<string>()
    for (const text of texts) yield (forEachName(text, (name) => names.add(name)), itemsIn(text.length))
    return names
  }
  const kept = new Set(after.flatMap(partsOf))
  const visible = yield* namesIn(shown)
  const scores = new Map<string, number>()
  for (const [at, message] of before.entries()) {
    for (const part of kindOf(message) === undefined ? partsOf(message) : []) {
      if (kept.has(part) || part.type === "reasoning") continue
      const texts = stringsOf(withoutSecretFields(part))
      const names = yield* namesIn(texts.map((text) => withoutCredentials(text.slice(0, MOST_CHARS))))
      const weight =
        ((part.type === "tool-call" ? 1 : SHOWN_WEIGHT) * (1 + at / before.length)) / (1 + names.size / CROWD)
      for (const name of names) if (!visible.has(name)) scores.set(name, (scores.get(name) ?? 0) + weight)
    }
  }
  const chosen: Array<string> = []
  let left = room
  for (const [name] of [...scores].sort((a, b) => b[1] - a[1])) {
    left -= count(` ${name}`)
    if (left < 0) break
    chosen.push(name)
  }
  return chosen.join(" ")
}
