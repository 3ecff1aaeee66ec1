import { addTo } from "../base/collections.js"
import type { Work } from "../base/yielding.js"
import { notIn, sameContent, sameOptions } from "./equal.js"
import { systemIn } from "./historyFacts.js"
import { isRecord, markOf, summaryIn } from "./marks.js"
import { factsOf, pinKeyOf, sampleOf } from "./messageFacts.js"
import { bodyStart, type Message, type Messages } from "./parts.js"
import { isNote, withoutReplacedPins } from "./pins.js"

const isSystem = (message: Message): boolean => message.role === "system"
/** A note is not put back, since `withNote` removes one that no longer holds. */
const isPin = (message: Message): boolean => factsOf(message).kind === "pin" && !isNote(message)

const insert = (messages: Messages, at: number, inserted: Messages): Messages =>
  messages.slice(0, at).concat(inserted, messages.slice(at))

/** Whether `all` holds each of `wanted`, in order. */
const holds = (all: Messages, wanted: Messages): boolean =>
  all.reduce((found, message) => found + Number(found < wanted.length && sameContent(message, wanted[found]!)), 0) ===
  wanted.length

/**
 * Puts back system messages that were removed, changed or reordered, or pushed off the front. They go first, since on
 * some providers one in mid-history replaces the real system prompt. Those that were at the very end go back there.
 */
export const restoreSystem = (original: Messages, edited: Messages): Messages => {
  const system = systemIn(original)
  if (holds(systemIn(edited), system) && bodyStart(edited) >= bodyStart(original)) return edited
  const last = original.findLastIndex((message) => !isSystem(message))
  const trailing = last < 0 ? 0 : original.length - 1 - last
  const rest = edited.filter((message) => !isSystem(message))
  return insert(system, system.length - trailing, rest)
}

/** Swaps each mere copy for its original, by whose identity counts are remembered and edits are told apart. */
export function* restoreIdentity(original: Messages, edited: Messages): Work<Messages> {
  const copies = new Set(notIn(original, edited))
  if (copies.size === 0) return edited
  const gone = new Map<string, Array<Message>>()
  const roles = new Set([...copies].map(({ role }) => role))
  for (const message of notIn(edited, original)) {
    if (roles.has(factsOf(message).role)) yield addTo(gone, sampleOf(message), message)
  }
  const restored = edited.slice()
  // From the end, since of several messages that read the same it is the newest that a strategy keeps.
  for (let at = restored.length - 1; at >= 0; at--) {
    const copy = restored[at]!
    if (!copies.has(copy)) continue
    const candidates = gone.get(sampleOf(copy)) ?? []
    const found = candidates.findLastIndex((message) => sameContent(message, copy) && sameOptions(message, copy))
    if (found >= 0) restored[at] = candidates.splice(found, 1)[0]!
    yield
  }
  return restored
}

const samePin = (a: Message, b: Message): boolean => sameContent(a, b) && pinKeyOf(a) === pinKeyOf(b)

/** The pins that an edit added. One that carries an old pin's own mark is a changed copy of it, and not new. */
const addedPins = (old: Messages, edited: Messages): ReadonlySet<Message> => {
  const marks = new Set(old.map(markOf))
  const alike = new Map<string, Array<Message>>()
  for (const pin of old) addTo(alike, sampleOf(pin), pin)
  const isOld = (pin: Message) => marks.has(markOf(pin)) || alike.get(sampleOf(pin))?.some((each) => samePin(each, pin))
  return new Set(edited.filter((message) => isPin(message) && !isOld(message)))
}

/**
 * Puts back pins that were removed or changed, in order, unless a later pin or one that the edit added has the same key.
 * Added pins, and those that end the history in order, stay where they are.
 */
export const restorePins = (original: Messages, edited: Messages): Messages => {
  const old = original.filter(isPin)
  if (old.length === 0) return edited
  const added = addedPins(old, edited)
  const isOld = (message: Message): boolean => isPin(message) && !added.has(message)
  const addedKeys = new Set([...added].flatMap((pin) => pinKeyOf(pin) ?? []))
  const left = edited.filter(isOld)
  const isUntouched = left.length === old.length && left.every((pin, at) => samePin(pin, old[at]!))
  if (isUntouched && addedKeys.size === 0) return edited

  const pins = withoutReplacedPins(old).filter((pin) => !addedKeys.has(pinKeyOf(pin)!))
  let missing = pins.length
  const rest: Array<Message> = []
  for (const message of edited.toReversed()) {
    if (!isOld(message)) rest.push(message)
    else if (missing > 0 && samePin(message, pins[missing - 1]!)) rest.push(pins[--missing]!)
  }
  rest.reverse()
  const front = rest.findIndex((message) => !isSystem(message) && !isRecord(message))
  return insert(rest, front < 0 ? rest.length : front, pins.slice(0, missing))
}

/** Puts a summary back after the leading system messages, unless the history has one. */
export const restoreSummary = (summary: Message, edited: Messages): Messages =>
  summaryIn(edited) ? edited : insert(edited, bodyStart(edited), [summary])
