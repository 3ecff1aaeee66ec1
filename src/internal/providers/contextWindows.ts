import { findProvider, type Provider } from "@pydantic/genai-prices"
import { parseModelId, splitSnapshot } from "./modelId.js"
import { entriesOf } from "./registry.js"

/** Hosts that serve a model at its full window, as many smaller ones do not. */
const RESELLERS = ["openrouter", "aws", "azure", "groq", "fireworks"]

/** For a model whose own entry is blank or missing: what its maker, or else resellers, state under another spelling. */
const otherWindows = (name: string): number[] => {
  const wanted = splitSnapshot(name)
  const windowsAt = (provider: Provider | undefined, anySnapshot: boolean): number[] =>
    (provider?.models ?? []).flatMap((entry) => {
      const { model, snapshot } = splitSnapshot(parseModelId(entry.id).name)
      return model === wanted.model && (anySnapshot || snapshot === wanted.snapshot) ? (entry.context_window ?? []) : []
    })
  const made = windowsAt(findProvider({ modelId: name }), name.endsWith("-latest"))
  return made.length > 0 ? made : RESELLERS.flatMap((providerId) => windowsAt(findProvider({ providerId }), false))
}

/** Limits on input that the registry overstates or leaves to a sibling's entry, by the maker's name for the model. The first match holds. */
const INPUT_LIMITS: ReadonlyArray<readonly [RegExp, number]> = [
  [/^gpt-5(?:\.\d+)?-chat/, 128_000],
  [/^gpt-5-pro/, 128_000], // It keeps 272,000 for output.
  [/^gpt-3\.?5-turbo-(?:instruct|0301|0613)/, 4_096],
  [/^gemini-.*tts/, 8_192],
  [/^gemini-2.*image/, 32_768],
  [/^gemini-.*image/, 65_536],
  [/^gemini-.*(?:live|audio|computer-use)/, 131_072]
]

/** Every general Gemini model since 1.5 takes this much, and the registry leaves several of them blank. */
const GEMINI = /^gemini-(?:1\.5|[2-9]|flash|pro-latest)/
const GEMINI_WINDOW = 1_048_576

/** From GPT-5 on, OpenAI's stated window includes a share that only output can use. */
const SHARES_WINDOW = /^gpt-[5-9]/
const OUTPUT_SHARE = 128_000

/** The input tokens that a model accepts, or undefined for an unknown model. Where sources disagree, the smallest. */
export const windowOf = (modelId: string): number | undefined => {
  const id = parseModelId(modelId)
  const { name } = id
  const windows = entriesOf(id).flatMap((entry) => entry.context_window ?? [])
  if (GEMINI.test(name)) windows.push(GEMINI_WINDOW)
  if (windows.length === 0) windows.push(...otherWindows(name))
  if (windows.length === 0) return undefined

  const stated = Math.min(...windows)
  const usable = SHARES_WINDOW.test(name) && stated > 2 * OUTPUT_SHARE ? stated - OUTPUT_SHARE : stated
  return Math.min(usable, INPUT_LIMITS.find(([pattern]) => pattern.test(name))?.[1] ?? Infinity)
}
