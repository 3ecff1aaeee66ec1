import { Effect } from "effect"
import { ContextWindowResolver } from "effect-compaction"
import * as fc from "fast-check"
import { describe, expect, it } from "vitest"

const { lookup } = Effect.runSync(ContextWindowResolver.ContextWindowResolver)

const expectWindow = (modelId: string, tokens: number): void => expect(lookup(modelId)).toBe(tokens)

describe("a model's window", () => {
  it.each([
    ["gpt-4", 8192],
    ["gpt-4o", 128_000],
    ["o3", 200_000],
    ["claude-opus-4-6", 1_000_000],
    ["ft:gpt-4o-mini-2024-07-18:acme::a1b2", 128_000],
    ["azure/gpt-4o", 128_000],
    ["us.meta.llama3-3-70b-instruct-v1:0", 128_000],
    ["arn:aws:bedrock:us-east-1::foundation-model/amazon.nova-pro-v1:0", 300_000]
  ])("comes from the registry for %s", expectWindow)

  it.each([
    "claude-sonnet-4-5",
    "claude-sonnet-4-5-20250929",
    "claude-sonnet-4-5@20250929",
    " Anthropic:Claude-Sonnet-4-5 ",
    "anthropic.claude-sonnet-4-5-20250929-v1:0",
    "bedrock:eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0"
  ])("is the same under the spelling %s", (modelId) => expectWindow(modelId, 200_000))

  it.each(["anthropic/claude-sonnet-4.5", "openrouter:anthropic/claude-sonnet-4.5", "anthropic/claude-sonnet-4:nitro"])(
    "is the maker's where a reseller states more, for %s",
    (modelId) => expectWindow(modelId, 200_000)
  )

  it.each([
    ["gpt-5", 272_000],
    ["gpt-5-2025-08-07", 272_000],
    ["openai/gpt-5-mini", 272_000],
    ["openai:gpt-5.1-codex", 272_000],
    ["gpt-5.4", 922_000],
    ["gpt-5-chat-latest", 128_000]
  ])("leaves out the share kept for output, for %s", expectWindow)

  it.each([
    ["gemini-2.5-pro", 1_048_576],
    ["models/gemini-3-pro-preview", 1_048_576],
    ["google-vertex:gemini-3.1-pro-preview", 1_048_576],
    ["groq:llama-3.3-70b-versatile", 128_000]
  ])("is known where the registry leaves it blank, for %s", expectWindow)

  it("is not a general model's for a specialised sibling", () => expectWindow("gemini-2.5-flash-image", 32_768))

  it.each(["", "in-house-model", "__proto__", "arn:aws:bedrock:us-east-1:1:application-inference-profile/a1b2"])(
    "is unknown for %j",
    (modelId) => expect(lookup(modelId)).toBeUndefined()
  )

  it("is unknown or a positive integer for any id", async () => {
    const fragment = fc.oneof(fc.constantFrom("arn:", "/", ":", ".", "@", "gpt-5", "claude", "gemini-"), fc.string())
    await fc.assert(
      fc.property(fc.array(fragment), (parts) => {
        const tokens = lookup(parts.join(""))
        return tokens === undefined || (Number.isInteger(tokens) && tokens > 0)
      })
    )
  })
})
