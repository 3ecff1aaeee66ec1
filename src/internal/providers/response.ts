import * as Prompt from "@effect/ai/Prompt"
import * as Response from "@effect/ai/Response"
import { reportedBy } from "#compat"
import { IncompleteResponseError } from "../base/errors.js"
import { isBlank } from "../base/text.js"
import { withMark } from "../history/marks.js"
import { type Message, type Messages, type Part, partsOf, withParts } from "../history/parts.js"
import type { Reported } from "../upstream/types.js"
import { nativeBlockOf } from "./nativeBlocks.js"
import { canReplayItems, unlinkItems } from "./reasoning.js"

export type ResponseParts = ReadonlyArray<Response.AnyPart>
type Metadata = Readonly<Record<string, unknown>>

/** Later values win, by provider and field. Stored options are JSON, so fields without a value go. */
const mergeMetadata = (earlier: Metadata, later: Metadata | undefined): Metadata => {
  let merged = earlier
  for (const provider in later) {
    const fields = Object.entries(later[provider] ?? {}).filter(([, value]) => value !== undefined && value !== null)
    if (fields.length === 0) continue
    merged = { ...merged, [provider]: { ...(merged[provider] as object), ...Object.fromEntries(fields) } }
  }
  return merged
}

interface Block {
  readonly type: "text" | "reasoning"
  text: string
  metadata: Metadata
}

/** Joins a stream's deltas into whole parts. Reasoning that did not end has no signature, and is left out. */
const wholeParts = (parts: ResponseParts): ResponseParts => {
  const slots: Array<Response.AnyPart | Block> = []
  const open = new Map<string, Block>()
  for (const part of parts) {
    const type = part.type.startsWith("text-") ? "text" : part.type.startsWith("reasoning-") ? "reasoning" : undefined
    if (type === undefined || !("id" in part)) {
      slots.push(part)
      continue
    }
    const key = `${type} ${part.id}`
    let block = open.get(key)
    if (block === undefined) {
      open.set(key, (block = { type, text: "", metadata: {} }))
      slots.push(block)
    }
    if ("delta" in part) block.text += part.delta
    block.metadata = mergeMetadata(block.metadata, part.metadata)
    if (part.type.endsWith("-end")) open.delete(key)
  }
  const unended = new Set<unknown>(open.values())
  return slots.flatMap((slot): ResponseParts => {
    if (slot.type === "text" && isBlank(slot.text)) return []
    if (slot.type === "reasoning" && unended.has(slot)) return []
    if (Response.isPart(slot)) return [slot as Response.AnyPart]
    return [Response.makePart(slot.type as "text", slot as never)]
  })
}

const hasMetadata = (part: { readonly type: string }): boolean =>
  part.type === "text" || part.type === "reasoning" || part.type === "tool-call"

/** The Anthropic client knows a server tool by the library's name for it, which the stock conversion replaces. */
const withOwnName = (part: Response.AnyPart): Response.AnyPart =>
  "providerName" in part && "providerExecuted" in part && part.providerExecuted
    ? ({ ...part, providerName: undefined } as unknown as Response.AnyPart)
    : part

/** A response as history, with the signatures and item ids that `Prompt.fromResponseParts` drops on Effect 3. */
export const messagesOf = (parts: ResponseParts): Messages => {
  const whole = wholeParts(parts).map(withOwnName)
  const sources = whole.filter(hasMetadata).values()
  const withMetadata = (part: Part): Part =>
    hasMetadata(part) ? ({ ...part, options: mergeMetadata({}, sources.next().value?.metadata) } as Part) : part
  return Prompt.fromResponseParts(whole).content.flatMap((message): Array<Message> => {
    if (message.role !== "assistant") return [message]
    const signed = withParts(message, partsOf(message).map(withMetadata))
    const boundary = signed.content.map(nativeBlockOf).find((block) => block !== undefined)?.provider
    // Reasoning with nothing after it reaches a provider as an empty message or a stranded item.
    if (boundary === undefined && signed.content.every((part) => part.type === "reasoning")) return []
    const replayable = canReplayItems(signed) ? signed : unlinkItems(signed)
    return [boundary === undefined ? replayable : withMark(replayable, { boundary })]
  })
}

export const finishOf = (parts: ResponseParts): Response.FinishPart | undefined =>
  parts.findLast((part): part is Response.FinishPart => part.type === "finish")

/** A finish part that an adapter made holds its counts as `reported`, so that no client's way of counting applies. */
export const usageOf = (parts: ResponseParts): Reported | undefined => {
  const finish: (Response.FinishPart & { readonly reported?: Reported }) | undefined = finishOf(parts)
  return finish && (finish.reported ?? reportedBy(finish))
}

/** Response metadata is an `Option` on Effect 3, and a plain string on Effect 4. */
const stringOf = (field: unknown): string | undefined => {
  const value = typeof field === "object" ? (field as { readonly value?: unknown } | null)?.value : field
  return typeof value === "string" && value !== "" ? value : undefined
}

export const modelOf = (parts: ResponseParts): string | undefined => {
  for (const part of parts) {
    const model = part.type === "response-metadata" ? stringOf(part.modelId) : undefined
    if (model !== undefined) return model
  }
  return undefined
}

/** Parts that say nothing of the reply yet. */
export const isPreamble = (part: Response.AnyPart): boolean => part.type === "response-metadata"

const isOfResponsesApi = (parts: ResponseParts): boolean =>
  parts.some((part) => part.type === "response-metadata" && stringOf(part.id)?.startsWith("resp_"))

/** The provider whose metadata is on the finish part. Effect 4's OpenAI client leaves it out if it would be empty. */
export const providerOf = (parts: ResponseParts): string | undefined =>
  Object.keys(finishOf(parts)?.metadata ?? {})[0] ?? (isOfResponsesApi(parts) ? "openai" : undefined)

/** Whether a stream of OpenAI's Responses API opened and then ended with nothing. */
export const endedSilently = (parts: ResponseParts): boolean => parts.every(isPreamble) && isOfResponsesApi(parts)

/** Why a response that the client took for a success is not one. */
export const incompleteness = (parts: ResponseParts, streamed: boolean): IncompleteResponseError | undefined => {
  if (parts.some((part) => part.type === "error")) return new IncompleteResponseError({ reason: "in-band-error" })
  const finish = finishOf(parts)
  if (finish === undefined) return streamed ? new IncompleteResponseError({ reason: "no-finish" }) : undefined
  if (providerOf(parts) !== "openai" || (finish.reason !== "stop" && finish.reason !== "tool-calls")) return undefined
  // OpenAI's client turns a failed response into an ordinary finish. It has no usage, or stops inside an item.
  const count = (suffix: string): number => parts.filter((part) => part.type.endsWith(suffix)).length
  const stoppedInside = count("-start") > count("-end")
  const noUsage = reportedBy(finish).input === undefined && finish.metadata.openai !== null
  return stoppedInside || noUsage ? new IncompleteResponseError({ reason: "failed" }) : undefined
}
