import * as Prompt from "@effect/ai/Prompt"
import { addTo } from "../base/collections.js"
import { factsOfAll } from "./historyFacts.js"
import { note } from "./marks.js"
import { bodyStart, filterParts, isBlankText, type Message, type Messages, partsOf, type Placed } from "./parts.js"
import { awaitsApproval, pairUp } from "./steps.js"

/** One way in which a history breaks a rule that some provider enforces. */
export interface Violation {
  readonly rule: "missing-result" | "orphan-result" | "first-role" | "blank-text" | "empty-message"
  /** The index of the message at fault. */
  readonly index: number
  readonly callId?: string
  readonly message: string
}

export const violationsOf = (messages: Messages): Array<Violation> => {
  const found: Array<Violation> = []
  const add = (rule: Violation["rule"], index: number, problem: string, callId?: string): void => {
    found.push({ rule, index, message: `message ${index} ${problem}`, ...(callId === undefined ? {} : { callId }) })
  }
  const opening = bodyStart(messages)
  if (opening < messages.length && messages[opening]!.role !== "user") {
    add("first-role", opening, "opens the conversation and is not a user message")
  }
  const { isInOrder, openCalls } = factsOfAll(messages)
  if (isInOrder && openCalls === "") return found
  for (let at = 0; at < messages.length; at++) {
    const message = messages[at]!
    const parts = partsOf(message)
    if (parts.length === 0 && message.role !== "system") add("empty-message", at, "has no content")
    for (const part of parts) if (isBlankText(part)) add("blank-text", at, "has a blank text part")
  }
  const { orphans, unanswered } = pairUp(messages)
  for (const call of unanswered) {
    if (!awaitsApproval(messages, call)) add("missing-result", call.at, "has a call without a result", call.part.id)
  }
  for (const { at, part } of orphans) add("orphan-result", at, "has a result without a call", part.id)
  return found.sort((a, b) => a.index - b.index)
}

const keyOf = ({ callId, rule }: Violation): string => `${rule} ${callId}`

/** The first violation in `after` beyond those in `before`, which is read only if `after` has any. */
export const newViolation = (before: () => Messages, after: Messages): Violation | undefined => {
  const found = violationsOf(after)
  if (found.length === 0) return undefined
  const allowed = new Map<string, number>()
  for (const key of violationsOf(before()).map(keyOf)) allowed.set(key, (allowed.get(key) ?? 0) + 1)
  return found.find((violation) => {
    const left = allowed.get(keyOf(violation)) ?? 0
    allowed.set(keyOf(violation), left - 1)
    return left <= 0
  })
}

/** The result of a call whose tool gave none. */
export const NO_RESULT = "[no result: the tool did not finish, and may or may not have had an effect]"

const failedResult = ({ id, name }: Prompt.ToolCallPart): Prompt.ToolResultPart =>
  Prompt.makePart("tool-result", { id, name, result: NO_RESULT, isFailure: true, providerExecuted: false })

/** Gives each call a result and removes strays and blanks. A result that came late moves up to its call. */
export const mendSteps = (messages: Messages): Messages => {
  const { orphans, unanswered } = pairUp(messages)
  const strays = new Set(orphans.map(({ at, index }) => `${at}:${index}`))
  const late = new Map<string, Array<Placed<Prompt.ToolResultPart>>>()
  for (const orphan of orphans) addTo(late, orphan.part.id, orphan)

  const owed = new Map<number, Array<Prompt.ToolResultPart>>()
  for (const call of unanswered.reverse()) {
    const candidates = late.get(call.part.id)
    const cameLate = (candidates?.at(-1)?.at ?? -1) > call.at
    // An approved call whose result is dropped would run again.
    if (!cameLate && awaitsApproval(messages, call)) continue
    const result = cameLate ? candidates!.pop()!.part : failedResult(call.part)
    addTo(owed, call.at, result)
  }

  const mended: Array<Message> = []
  let due: Array<Prompt.ToolResultPart> | undefined
  const addOwedResults = (): void => {
    if (due !== undefined) mended.push(Prompt.makeMessage("tool", { content: due }))
  }
  messages.forEach((message, at) => {
    if (message.role !== "tool") {
      addOwedResults()
      due = owed.get(at)?.reverse()
    }
    const kept = filterParts(message, (part, index) => !isBlankText(part) && !strays.has(`${at}:${index}`))
    if (kept !== undefined && (kept.role === "system" || kept.content.length > 0)) mended.push(kept)
  })
  addOwedResults()
  return mended
}

/** Puts a user message first when the conversation opens on another role. */
export const mendOpening = (messages: Messages): Messages => {
  const opening = bodyStart(messages)
  return opening === messages.length || messages[opening]!.role === "user"
    ? messages
    : messages.toSpliced(opening, 0, note("filler", "[The record of this conversation starts here.]"))
}

/** Puts a user message first if an edit removed the one that opened the conversation. */
export const keepOpening = (before: Messages, after: Messages): Messages =>
  before[bodyStart(before)]?.role === "user" ? mendOpening(after) : after
