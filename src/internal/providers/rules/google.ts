import { isJson } from "../../base/json.js"
import { memo } from "../../base/memo.js"
import type { HistoryFacts } from "../../history/historyFacts.js"
import { partMarkOf } from "../../history/marks.js"
import {
  editMessages,
  mapParts,
  type Message,
  type Messages,
  type Part,
  partsOf,
  withOptions
} from "../../history/parts.js"
import { isClientCall } from "../../history/steps.js"
import { NO_RESULT } from "../../history/validate.js"
import { joinAdjacent } from "../joinMessages.js"
import { optionsFor, reasoningDetailsOf } from "../nativeBlocks.js"
import type { Rules, Target } from "./Rules.js"

/** A result that we wrote as text, where the tool gave an object or nothing. */
const hasLostItsShape = (part: Part): boolean =>
  part.type === "tool-result" && (partMarkOf(part).wasObject === true || part.result === NO_RESULT)

const asObject = (part: Part): Part =>
  part.type !== "tool-result" || part.providerExecuted || isJson(part.result)
    ? part
    : { ...part, result: { [part.isFailure ? "error" : "output"]: part.result } }

const mapResults = (f: (part: Part) => Part) =>
  memo((message: Message) => (message.role === "tool" ? mapParts(message, f) : message))

const withOurResultsAsObjects = mapResults((part) => (hasLostItsShape(part) ? asObject(part) : part))
const withAllResultsAsObjects = mapResults(asObject)

/** Gemini takes only an object as a result. Every other provider takes one too. */
const withObjectResults = (messages: Messages, { provider }: Target, context: HistoryFacts): Messages => {
  if (provider === "google") return editMessages(messages, withAllResultsAsObjects)
  return context.mayHaveOurResult ? editMessages(messages, withOurResultsAsObjects) : messages
}

/** What Google documents for a call whose thought signature is not to be had. */
const STAND_IN = "skip_thought_signature_validator"

/** The stand-in where each client that reaches Gemini looks for a signature. */
const standInFor = (id: string) => ({
  google: { thoughtSignature: STAND_IN },
  "openai-compat": { extraContent: { google: { thought_signature: STAND_IN } } },
  openrouter: { reasoningDetails: [{ type: "reasoning.encrypted", format: "google-gemini-v1", id, data: STAND_IN }] }
})

const isSigned = (call: Part): boolean =>
  Boolean(optionsFor(call, "google")?.thoughtSignature ?? optionsFor(call, "openai-compat")?.extraContent) ||
  reasoningDetailsOf(call).length > 0

/** A step's first call loses its signature when a failed request returns nothing, or when an edit removes it. */
const withFirstCallSigned = (optionsOf: (id: string) => object) =>
  memo((message: Message) => {
    const first = partsOf(message).find(isClientCall)
    if (first === undefined || isSigned(first)) return message
    return mapParts(message, (part) => (part === first ? withOptions(part, optionsOf(first.id)) : part))
  })

const signedForAnyClient = withFirstCallSigned(standInFor)
const signedForGoogle = withFirstCallSigned((id) => ({ google: standInFor(id).google }))

const hasNoResult = (message: Message | undefined): boolean =>
  message?.role === "tool" && message.content.some((part) => part.type === "tool-result" && part.result === NO_RESULT)

/** Gemini 3 and later check signatures. If a tool failed in a first request, no response has named the model yet. */
const withSignatures = (messages: Messages, { model, provider }: Target): Messages => {
  if (model !== undefined)
    return /gemini-(?![12]\b)/.test(model) ? editMessages(messages, signedForAnyClient) : messages
  return editMessages(messages, (message, at) =>
    provider === "google" || hasNoResult(messages[at + 1]) ? signedForGoogle(message) : message
  )
}

export const google: Rules = {
  shape: (messages, target, context) => {
    // A call must follow a user's turn or a result, not another turn of the model.
    const joined = target.model?.includes("gemini") ? joinAdjacent(messages, "assistant", context) : messages
    return withObjectResults(withSignatures(joined, target), target, context)
  }
}
