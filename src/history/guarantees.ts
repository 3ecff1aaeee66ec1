import { sameContent, samePart } from "./equal.js"
import { isRequest, type Kind, kindOf, partMarkOf } from "./marks.js"
import { type Messages, type Part, partsOf, textOfPart } from "./parts.js"
import { awaitsApproval, pairUp, pendingCalls, unseenFrom } from "./steps.js"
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

/** Approved calls with no result, which Effect 4 would run again, and answers to no request for approval. */
const loneApprovals = (messages: Messages): number => {
  const asked = new Set<unknown>()
  let lone = 0
  for (const message of messages) {
    for (const part of partsOf(message)) {
      if (!("approvalId" in part)) continue
      if (message.role === "assistant") asked.add(part.approvalId)
      else if (!asked.has(part.approvalId)) lone++
    }
  }
  return asked.size === 0
    ? lone
    : lone + pairUp(messages).unanswered.filter((call) => awaitsApproval(messages, call)).length
}

const approvalsWhole: Guarantee = (before, after) => {
  const lone = loneApprovals(after)
  return lone > 0 && lone > loneApprovals(before) ? "it split a call from its approval or its result" : undefined
}

/** Users repeat themselves, so an earlier request that reads the same stands in only if no other follows it. */
const requestKept: Guarantee = (before, after) => {
  const request = before.findLast(isRequest)
  if (request === undefined) return undefined
  const earlier = new Set(before)
  const newest = after.findLast(
    (message) => isRequest(message) && (earlier.has(message) || sameContent(message, request))
  )
  return newest && sameContent(newest, request) ? undefined : "it removed or changed the current request"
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
  approvalsWhole,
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

const isIllFormed = (part: Part): boolean => {
  const text = textOfPart(part)
  const value = part.type === "tool-call" ? part.params : part.type === "tool-result" ? part.result : text
  // JSON writes half of a pair as an escape.
  return /\p{Cs}/u.test(text) || (typeof value === "object" && /\\ud[89a-f]/.test(text.replaceAll("\\\\", "")))
}

const hasLoneSurrogate = (messages: Messages): boolean => messages.some((message) => partsOf(message).some(isIllFormed))

/** Whether an edit cut text inside a code point. It reads only the messages that the edit changed. */
export const splitsCodePoint = (before: Messages, after: Messages): boolean => {
  const only = (some: Messages, others: ReadonlySet<unknown>) => some.filter((message) => !others.has(message))
  return hasLoneSurrogate(only(after, new Set(before))) && !hasLoneSurrogate(only(before, new Set(after)))
}
