import { sumOf } from "../base/collections.js"
import { charsOf, factsOfAll, systemHashOf, systemIn } from "../history/historyFacts.js"
import { type Anchor, anchorOf, type Fingerprint, type Mark, markOf, withMark } from "../history/marks.js"
import { charsOfMessage } from "../history/messageFacts.js"
import { type Message, type Messages, partsOf } from "../history/parts.js"
import { sameModel } from "../providers/modelId.js"
import { boundaryOf, carryPins } from "../providers/nativeBoundary.js"
import { withoutThinking } from "../providers/reasoning.js"
import { messagesOf, modelOf, providerOf, type ResponseParts, usageOf } from "../providers/response.js"
import { type Definition, hashOfDefinitions } from "../providers/toolDefinitions.js"
import { learn, NOTHING_LEARNT } from "./calibration.js"
import { estimator } from "./counter.js"
import { type Anchored, believedOutput, isComparable, judgeCount, type Verdict } from "./checkReportedUsage.js"
import type { Learnt } from "./window.js"

/** The newest anchor, or doubted count, unless another model or provider than the one in use reported it. */
export const newestAnchor = (
  messages: Messages,
  model: string | undefined,
  provider: string | undefined,
  field: "anchor" | "doubted" = "anchor"
): Anchored | undefined => {
  const at = factsOfAll(messages)[`${field}At`]
  const anchor = at < 0 ? undefined : anchorOf(messages[at]!, field)
  if (anchor === undefined) return undefined
  const mark = markOf(messages[at]!)
  if (model && mark.model && !sameModel(model, mark.model)) return undefined
  if (provider && mark.provider && provider !== mark.provider) return undefined
  return {
    at,
    anchor,
    intact:
      boundaryOf(messages, provider) <= at &&
      factsOfAll(messages).chars - charsOf(messages.slice(at + 1)) === anchor.chars
  }
}

/** Whether the system prompt and the tools, which thinking signatures cover, are those of the newest response. */
const signaturesHold = (messages: Messages, tools: ReadonlyArray<Definition> | undefined): boolean => {
  const { anchorAt, doubtedAt } = factsOfAll(messages)
  const newest = messages[Math.max(anchorAt, doubtedAt)]
  const anchor = newest && (anchorOf(newest) ?? anchorOf(newest, "doubted"))
  if (anchor === undefined) return true
  const sameTools = !tools || !anchor.tools || anchor.tools.hash === hashOfDefinitions(tools)
  return sameTools && anchor.system.hash === systemHashOf(systemIn(messages))
}

/** Removes signed thinking if the system prompt or the tools have changed under it. Otherwise returns the same array. */
export const withoutStaleThinking = (messages: Messages, tools: ReadonlyArray<Definition> | undefined): Messages =>
  signaturesHold(messages, tools) ? messages : withoutThinking(messages)

const systemFingerprint = (messages: Messages): Fingerprint => {
  const system = systemIn(messages)
  return { hash: systemHashOf(system), tokens: sumOf(system, estimator.message) }
}

const toolsFingerprint = (tools: ReadonlyArray<Definition>): Fingerprint => ({
  hash: hashOfDefinitions(tools),
  tokens: estimator.definitions(tools)
})

/** What is known of the request that a response answers. */
export interface Answered {
  readonly tools?: ReadonlyArray<Definition> | undefined
  /** The name by which later requests will know the model. Default: the response's own. */
  readonly model?: string | undefined
  readonly provider?: string | undefined
  /** When the request was sent. */
  readonly at?: number | undefined
  readonly learnt?: Learnt | undefined
  readonly outputLimit?: number | undefined
  /** Messages that were sent after the history and are not stored, such as a warning. */
  readonly unstored?: Messages | undefined
}

/** The marks that record a provider's count: an anchor, unless the count is not to be believed. */
const countMarks = (
  sent: Messages,
  reply: Message,
  usage: { readonly input: number; readonly output: number },
  { model, provider, tools: definitions, unstored = [] }: Answered
): Mark => {
  const input = Math.max(1, usage.input - sumOf(unstored, estimator.message))
  const system = systemFingerprint(sent)
  const tools = definitions && toolsFingerprint(definitions)
  const counted = { input, output: believedOutput(reply, usage.output), system, ...(tools && { tools }) }
  const anchorWith = (overhead: number, fit: Anchor["fit"]): Anchor => ({
    ...counted,
    chars: factsOfAll(sent).chars + charsOfMessage(reply),
    overhead: Math.max(0, overhead),
    fit
  })
  const fresh = (): Anchor => anchorWith(input - estimator.total(sent), NOTHING_LEARNT)

  const believed = newestAnchor(sent, model, provider)
  const doubted = newestAnchor(sent, model, provider, "doubted")
  const earlier = [believed, doubted && doubted.at > (believed?.at ?? -1) ? doubted : undefined].filter(
    (each) => !!each
  )
  // After the provider's own compaction the count is of what that left, and cannot be held against what was sent.
  const { base, isBelieved, stall }: Verdict = markOf(reply).boundary
    ? { isBelieved: true, base: believed && { ...believed, intact: false } }
    : judgeCount(sent, provider, counted, earlier)
  if (!isBelieved) return { doubted: fresh(), stall }
  if (base === undefined) return { anchor: fresh(), stall }

  const { anchor, at } = base
  const moreTools = tools && anchor.tools ? tools.tokens - anchor.tools.tokens : 0
  const fit = isComparable(base, counted) ? learn(anchor, sent.slice(at + 1), input) : anchor.fit
  return { anchor: anchorWith(anchor.overhead + moreTools, fit), stall }
}

const withPinsOf = (sent: Messages, reply: Messages): Messages =>
  reply.some((message) => markOf(message).boundary) ? carryPins(sent.concat(reply)).slice(sent.length) : reply

/** A response as history, marked with who wrote it and with the size that the provider reported. */
export const anchoredReply = (sent: Messages, parts: ResponseParts, request: Answered): Messages =>
  withPinsOf(sent, messagesOf(parts)).map((reply, at, all) => {
    if (reply.role !== "assistant") return reply
    const { input, output = 0 } = usageOf(parts) ?? {}
    const model = request.model ?? modelOf(parts)
    const provider = request.provider ?? providerOf(parts)
    // After server tools the input is a sum over several passes, and OpenAI reports the size before its compaction.
    const describesContext =
      markOf(reply).boundary !== "openai" &&
      !partsOf(reply).some((part) => part.type === "tool-call" && part.providerExecuted)
    // On Effect 4 the results of approved calls come first, and were part of the input.
    const before = at === 0 ? sent : sent.concat(all.slice(0, at))
    const count =
      input && describesContext && countMarks(before, reply, { input, output }, { ...request, model, provider })
    return withMark(reply, {
      ...count,
      ...request.learnt,
      model,
      provider,
      outputLimit: request.outputLimit,
      at: request.at
    })
  })
