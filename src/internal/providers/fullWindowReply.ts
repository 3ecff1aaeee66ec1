/** Tells a reply that stopped because the window is full from one that reached its own output limit. */
import * as Response from "@effect/ai/Response"
import { encodedUsage } from "#compat"
import { familyOf } from "./modelId.js"
import { finishOf, modelOf, providerOf, type ResponseParts, usageOf } from "./response.js"

/** No model takes less, so a smaller request has not overflowed. */
export const SMALLEST_WINDOW = 1024

/** Windows are whole thousands or multiples of 1,024, and llama.cpp stops one token short. */
const isRound = (tokens: number): boolean => tokens % 1000 === 0 || (tokens + 1) % 1024 <= 1

/**
 * Claude stops well short of its output limit only at a full window, which Effect 4's client also calls `length`. A
 * round output is more likely a gateway's own limit.
 */
const isClaudeCutShort = (parts: ResponseParts, output: number, outputLimit = 0): boolean =>
  providerOf(parts) === "anthropic" &&
  familyOf(modelOf(parts) ?? "") === "claude" &&
  output < 0.9 * outputLimit &&
  !isRound(output)

/**
 * The size of the window, if the response filled it. Most providers say `length` for either limit, and a server may
 * stop short of the limit that a model's layer asks for. `previousOutput` is that of the response before, which an output limit would repeat.
 */
export const filledWindow = (
  parts: ResponseParts,
  window: {
    readonly tokens: number
    readonly outputLimit: number | undefined
    readonly overridden: number | undefined
  },
  previousOutput: number | undefined
): number | undefined => {
  const reason = finishOf(parts)?.reason
  const { input = 0, output = 0 } = usageOf(parts) ?? {}
  const total = input + output
  if (total < SMALLEST_WINDOW) return undefined
  // Effect 3's Anthropic client has no name for the stop reason `model_context_window_exceeded`.
  if (reason === "unknown" && providerOf(parts) === "anthropic") return total
  if (reason !== "length" || output >= (window.outputLimit ?? Infinity)) return undefined
  if (isClaudeCutShort(parts, output, window.outputLimit)) return total
  const isFull =
    window.overridden === undefined
      ? output === 0 || Math.abs(total - window.tokens) <= 1 || (isRound(total) && output !== previousOutput)
      : output < window.overridden
  return isFull ? total : undefined
}

/** The finish part that Anthropic's client would give for a full window, had it read the stream to its end. */
export const fullWindowFinish = (input: number, output: number): Response.AnyPart =>
  Response.makePart("finish", {
    reason: "unknown",
    usage: new Response.Usage(encodedUsage(input, output) as never),
    metadata: { anthropic: {} }
  } as never)
