import { addTo, sumOf } from "../base/collections.js"
import { objectsOf } from "../base/json.js"
import { notIn, sameContent, samePart } from "./equal.js"
import { systemIn } from "./historyFacts.js"
import { isRecord, isRequest, type Kind, markOf, notesIn, partMarkOf } from "./marks.js"
import { type Messages, type Part, partsOf, textOfPart } from "./parts.js"
import { awaitsApproval, pairUp, pendingCalls, unseenFrom } from "./steps.js"
import { newViolation } from "./validate.js"

/** Says which guarantee an edit broke, if any. */
type Guarantee = (before: Messages, after: Messages) => string | undefined

const noNewViolation: Guarantee = (before, after) => newViolation(() => before, after)?.message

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

const noNewSystem: Guarantee = (before, after) =>
  systemIn(after).length > systemIn(before).length ? "it wrote a system message" : undefined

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
  if (request === undefined || after.findLast(isRequest) === request) return undefined
  const earlier = new Set(before)
  const newest = after.findLast(
    (message) => isRequest(message) && (earlier.has(message) || sameContent(message, request))
  )
  return newest && sameContent(newest, request) ? undefined : "it removed or changed the current request"
}

/** Whether each of `parts` has a stand-in among `others`. A stand-in has the same id, so only those are compared. */
const allStandIn = (
  parts: ReadonlyArray<Part>,
  others: ReadonlyArray<Part>,
  standsIn: (other: Part, part: Part) => boolean
): boolean => {
  const idOf = (part: Part): unknown => "name" in part && part.id
  const byId = new Map<unknown, Array<Part>>()
  for (const other of others) addTo(byId, idOf(other), other)
  return parts.every(
    (part, index) => others[index] === part || byId.get(idOf(part))?.some((other) => standsIn(other, part))
  )
}

const unseenResults = (messages: Messages): ReadonlyArray<Part> =>
  messages.slice(unseenFrom(messages)).flatMap((message) => (message.role === "tool" ? partsOf(message) : []))

const unseenKept: Guarantee = (before, after) => {
  const kept = unseenResults(after)
  // Only the library writes this mark on a result, when the newest step cannot fit or the result is offloaded.
  const isCutOf = (cut: Part, part: Part): boolean =>
    partMarkOf(cut).edit === "cut" && cut.type === "tool-result" && part.type === "tool-result" && cut.id === part.id
  return allStandIn(unseenResults(before), kept, (other, part) => samePart(other, part) || isCutOf(other, part))
    ? undefined
    : "it removed a result that the model has not seen"
}

const pendingKept: Guarantee = (before, after) => {
  const waiting = (messages: Messages) => pendingCalls(messages).map(({ part }) => part)
  return allStandIn(waiting(before), waiting(after), samePart)
    ? undefined
    : "a call that waits for its result no longer ends the history"
}

const lastRoleKept: Guarantee = (before, after) => {
  const lastRole = (messages: Messages) => messages.findLast((message) => message.role !== "system")?.role
  const role = lastRole(before)
  return role === undefined || role === lastRole(after) ? undefined : `the history no longer ends on the ${role} role`
}

const noPileUp: Guarantee = (before, after) => {
  const records = after.filter(isRecord)
  // A log gains one message at a time, and whoever writes it keeps it within its share.
  const mostOf = (kind: Kind): number =>
    kind === "digest"
      ? sumOf(notesIn(before, kind), (log) => Math.max(1, objectsOf(markOf(log).held).length)) + 1
      : Math.max(1, notesIn(before, kind).length)
  const piled = (["summary", "digest", "receipt"] as const).find((kind) => {
    const left = notesIn(records, kind).length
    return left > 1 && left > mostOf(kind)
  })
  return piled && `it left more than one ${piled === "digest" ? "new digest" : piled}`
}

const isIllFormed = (part: Part): boolean => {
  const text = textOfPart(part)
  const value = part.type === "tool-call" ? part.params : part.type === "tool-result" ? part.result : text
  // JSON writes half of a pair as an escape.
  return !text.isWellFormed() || (typeof value === "object" && /\\ud[89a-f]/.test(text.replaceAll("\\\\", "")))
}

/** Whether any of `messages` that `others` lacks has half of a surrogate pair. */
const hasLoneSurrogate = (messages: Messages, others: Messages): boolean =>
  notIn(others, messages).some((message) => partsOf(message).some(isIllFormed))

const codePointsWhole: Guarantee = (before, after) =>
  hasLoneSurrogate(after, before) && !hasLoneSurrogate(before, after) ? "it cut text inside a code point" : undefined

/** What an edit is held to, once system messages and pins are back. */
export const GUARANTEES: ReadonlyArray<Guarantee> = [
  noNewViolation,
  providerPairsWhole,
  approvalsWhole,
  noNewSystem,
  requestKept,
  unseenKept,
  pendingKept,
  lastRoleKept,
  noPileUp,
  codePointsWhole
]
