import { type Part } from "../history/parts.js"

export type NativeProvider = "anthropic" | "openai"

/**
 * The stock clients have no part for a provider's compaction block, so it travels as opaque reasoning: in the data of
 * a redacted thinking block on Anthropic, and in a reasoning item's id on OpenAI. Each client carries its own
 * reasoning both ways and skips the other's.
 */
const CARRIER = "effect-compaction/1:"

export const toCarrier = (block: object): string => CARRIER + JSON.stringify(block)

const isCarrier = (value: unknown): value is string => typeof value === "string" && value.startsWith(CARRIER)

export const fromCarrier = (value: unknown): Record<string, unknown> | undefined => {
  if (!isCarrier(value)) return undefined
  try {
    return JSON.parse(value.slice(CARRIER.length)) ?? undefined
  } catch {
    return undefined
  }
}

/** A provider's options on a part. */
export const optionsFor = (part: Part, provider: string): Record<string, unknown> | undefined =>
  (part.options?.[provider] ?? undefined) as Record<string, unknown> | undefined

/** Effect 4's Anthropic client nests what Effect 3's keeps flat. */
export const thinkingOf = (part: Part): Record<string, unknown> | undefined => {
  const options = part.type === "reasoning" ? optionsFor(part, "anthropic") : undefined
  return (options?.info as Record<string, unknown> | undefined) ?? options
}

/** The native compaction block that a part carries, and the text of it that takes room in the context. */
export const nativeBlockOf = (part: Part): { readonly provider: NativeProvider; readonly text: string } | undefined => {
  if (part.type !== "reasoning") return undefined
  const anthropic = fromCarrier(thinkingOf(part)?.redactedData)
  if (anthropic !== undefined) return { provider: "anthropic", text: String(anthropic.content ?? "") }
  const openai = fromCarrier(optionsFor(part, "openai")?.itemId)
  return openai && { provider: "openai", text: String(openai.encrypted_content ?? "") }
}
