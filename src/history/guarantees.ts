import { sameContent, samePart } from "./equal.js"
import { isRequest, type Kind, kindOf, partMarkOf } from "./marks.js"
import { type Messages, type Part, partsOf } from "./parts.js"
import { pendingCalls, unseenFrom } from "./steps.js"
import { type Violation, violationsOf } from "./validate.js"

/** Says which guarantee an edit broke, if any. */
type Guarantee = (before: Messages, after: Messages) => string | undefined

const keyOf = ({ callId, rule }: Violation): string => `${rule} ${callId}`

const noNewViolation: Guarantee = (before, after) => {
  const found = violationsOf(after)
  if (found.length === 0) return undefined
  const allowed = new Map<string, number>()
  for (const key of violationsOf(before).map(keyOf)) allowed.set(key, (allowed.get(key) ?? 0) + 1)
  return found.find((violation) => {
    const left = allowed.get(keyOf(violation)) ?? 0
    allowed.set(keyOf(violation), left - 1)
    return left <= 0
  })?.message
}

/** Provider-executed calls and results that lack their other half. */
const loneProviderParts = (messages: Messages): number => {
  const balance = new Map<string, number>()
  for (const message of messages) {
    for (const part of partsOf(message)) {
      if (!("providerExecuted" in part && part.providerExecuted)) continue
      balance.set(part.id, (balance.get(part.id) ?? 0) + (part.type === "tool-call" ? 1 : -1))
    }
  }
  return [...balance.values()].reduce((sum, count) => sum + Math.abs(count), 0)
}

const providerPairsWhole: Guarantee = (before, after) => {
  const lone = loneProviderParts(after)
  return lone > 0 && lone > loneProviderParts(before) ? "it split a provider-executed call from its result" : undefined
}

const noNewSystem: Guarantee = (before, after) => {
  const count = (messages: Messages): number => messages.filter((message) => message.role === "system").length
  return count(after) > count(before) ? "it wrote a system message" : undefined
}

const requestKept: Guarantee = (before, after) => {
  const request = before.findLast(isRequest)
  return request === undefined || after.findLast((message) => isRequest(message) && sameContent(message, request))
    ? undefined
    : "it removed or changed the current request"
}

const unseenResults = (messages: Messages): ReadonlyArray<Part> =>
  messages.slice(unseenFrom(messages)).flatMap((message) => (message.role === "tool" ? partsOf(message) : []))

const unseenKept: Guarantee = (before, after) => {
  const kept = unseenResults(after)
  // Only the library writes this mark on a result, when the newest step cannot fit.
  const isCutOf = (cut: Part, part: Part): boolean =>
    partMarkOf(cut).edit === "cut" && cut.type === "tool-result" && part.type === "tool-result" && cut.id === part.id
  const survives = (part: Part, index: number): boolean =>
    kept[index] === part || kept.some((other) => samePart(other, part) || isCutOf(other, part))
  return unseenResults(before).every(survives) ? undefined : "it removed a result that the model has not seen"
}

const pendingKept: Guarantee = (before, after) => {
  const kept = pendingCalls(after)
  return pendingCalls(before).every(({ part }) => kept.some((call) => samePart(call.part, part)))
    ? undefined
    : "a call that waits for its result no longer ends the history"
}

const lastRoleKept: Guarantee = (before, after) => {
  const lastRole = (messages: Messages) => messages.findLast((message) => message.role !== "system")?.role
  const role = lastRole(before)
  return role === undefined || role === lastRole(after) ? undefined : `the history no longer ends on the ${role} role`
}

const SINGLE: ReadonlyArray<Kind> = ["summary", "digest", "receipt"]

const noPileUp: Guarantee = (before, after) => {
  const notesOf = (messages: Messages) => messages.filter((message) => kindOf(message) !== undefined)
  const count = (notes: Messages, kind: Kind): number => notes.filter((message) => kindOf(message) === kind).length
  const notes = notesOf(after)
  const piled = SINGLE.find((kind) => count(notes, kind) > 1 && count(notes, kind) > count(notesOf(before), kind))
  return piled && `it left more than one ${piled}`
}

const GUARANTEES = [
  noNewViolation,
  providerPairsWhole,
  noNewSystem,
  requestKept,
  unseenKept,
  pendingKept,
  lastRoleKept,
  noPileUp
]

/** The first guarantee that an edit broke, once system messages and pins are back. */
export const brokenGuarantee: Guarantee = (before, after) => {
  for (const guarantee of GUARANTEES) {
    const broken = guarantee(before, after)
    if (broken !== undefined) return broken
  }
  return undefined
}
