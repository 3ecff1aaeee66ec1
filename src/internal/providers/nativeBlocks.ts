import { type Json, objectOf, objectsOf, parse } from "../base/json.js"
import { memo } from "../base/memo.js"
import { isBlank } from "../base/text.js"
import { MARK_KEY } from "../history/marks.js"
import type { Part } from "../history/parts.js"

export type NativeProvider = "anthropic" | "openai"

/**
 * The stock clients have no part for a provider's compaction block, so it travels as opaque reasoning: in the data of
 * a redacted thinking block on Anthropic, and in a reasoning item's id on OpenAI. Each client carries its own
 * reasoning both ways and skips the other's.
 */
const CARRIER = "effect-compaction/1:"

export const toCarrier = (block: object): string => CARRIER + JSON.stringify(block)

export const isCarrier = (value: unknown): value is string => typeof value === "string" && value.startsWith(CARRIER)

export const fromCarrier = (value: unknown): Json | undefined =>
  isCarrier(value) ? parse(value.slice(CARRIER.length)) : undefined

/** What a carrier holds beside the provider's block, to be sent with it. */
export interface Attached {
  /** The texts of the pins that lie before the block. */
  readonly pins: ReadonlyArray<string>
  /** With pins: whether the response ended on the block, so that they can follow it directly. */
  readonly endsReply: boolean
  /** The items on either side of the block in the output of OpenAI's `/responses/compact`. */
  readonly before: ReadonlyArray<Json>
  readonly after: ReadonlyArray<Json>
}

export const attach = (carried: Json, fields: Partial<Attached>): Json => ({
  ...carried,
  [MARK_KEY]: { ...objectOf(carried[MARK_KEY]), ...fields }
})

/** A carrier may come from a browser, so it never gets to speak as the system. */
const itemsOf = (value: unknown): ReadonlyArray<Json> =>
  objectsOf(value).filter(({ role }) => role === undefined || role === "user" || role === "assistant")

/** Parts what a carrier holds into the block as the provider wrote it, and what was attached. */
export const detach = ({ [MARK_KEY]: attached, ...block }: Json): Attached & { readonly block: Json } => {
  const { after, before, endsReply, pins } = objectOf(attached)
  return {
    block,
    pins: Array.isArray(pins) ? pins.filter((pin) => typeof pin === "string" && !isBlank(pin)) : [],
    endsReply: endsReply === true,
    before: itemsOf(before),
    after: itemsOf(after)
  }
}

const CONTENT_FIELD = { anthropic: "content", openai: "encrypted_content" } as const

/**
 * What a compaction block holds, unless it is empty or no compaction block at all. A carrier may come from a browser,
 * so nothing leaves one without this check.
 */
export const contentOf = (provider: NativeProvider, block: Record<string, unknown> | undefined): string | undefined => {
  const content = block?.type === "compaction" ? block[CONTENT_FIELD[provider]] : undefined
  return typeof content === "string" && !isBlank(content) ? content : undefined
}

/** A provider's options on a part. */
export const optionsFor = (part: Part, provider: string): Record<string, unknown> | undefined =>
  (part.options?.[provider] ?? undefined) as Record<string, unknown> | undefined

/** OpenRouter's record of a response's reasoning. It is on the reasoning, and again on the first call. */
export const reasoningDetailsOf = (part: Part): ReadonlyArray<Json> =>
  objectsOf(optionsFor(part, "openrouter")?.reasoningDetails)

/** Effect 4's Anthropic client nests what Effect 3's keeps flat. */
export const thinkingOf = (part: Part): Record<string, unknown> | undefined => {
  const options = part.type === "reasoning" ? optionsFor(part, "anthropic") : undefined
  return (options?.info as Record<string, unknown> | undefined) ?? options
}

const carrierOf = (part: Part, provider: NativeProvider): unknown =>
  provider === "anthropic" ? thinkingOf(part)?.redactedData : optionsFor(part, "openai")?.itemId

/** A carrier that now holds `carried`. */
export const withCarried = (part: Part, provider: NativeProvider, carried: Json): Part => {
  const options = optionsFor(part, provider)
  const field = provider === "openai" ? { itemId: toCarrier(carried) } : { redactedData: toCarrier(carried) }
  const edited = options?.info
    ? { ...options, info: { ...objectOf(options.info), ...field } }
    : { ...options, ...field }
  return { ...part, options: { ...part.options, [provider]: edited } } as Part
}

/** Whether a part claims to carry a block, rightly or not. */
export const holdsCarrier = (part: Part): boolean =>
  isCarrier(carrierOf(part, "anthropic")) || isCarrier(carrierOf(part, "openai"))

export interface NativeBlock {
  readonly provider: NativeProvider
  /** The block, with what is attached to it. */
  readonly json: Json
  /** Text that takes about the room in the context that the block does. */
  readonly text: string
}

/** In recorded responses, OpenAI's ciphertext counts some six times the tokens that it stands for. */
const CIPHERTEXT_GROWTH = 6

const readBlock = memo((part: Part): { readonly block?: NativeBlock } => {
  for (const provider of ["anthropic", "openai"] as const) {
    const json = fromCarrier(carrierOf(part, provider))
    const content = contentOf(provider, json)
    if (json === undefined || content === undefined) continue
    const { after, before } = detach(json)
    const repeated = [...before, ...after].flatMap((item) => objectsOf(item.content).map((each) => each.text ?? ""))
    const own = provider === "openai" ? content.slice(0, Math.ceil(content.length / CIPHERTEXT_GROWTH)) : content
    const text = [...repeated, own].join("\n")
    return { block: { provider, json, text } }
  }
  return {}
})

/** The native compaction block that a part carries. */
export const nativeBlockOf = (part: Part): NativeBlock | undefined =>
  part.type === "reasoning" ? readBlock(part).block : undefined
