/**
 * The agent of `log-agent.ts` on Anthropic.
 *
 *     ANTHROPIC_API_KEY=... npx tsx examples/anthropic.ts
 *
 * `ANTHROPIC_MODEL` and `ANTHROPIC_BASE_URL` are optional.
 */
import { AnthropicClient, AnthropicLanguageModel } from "@effect/ai-anthropic"
import { FetchHttpClient } from "@effect/platform"
import { Effect, Layer, Redacted } from "effect"
import { logAgent } from "./log-agent.js"

const { ANTHROPIC_API_KEY: key, ANTHROPIC_BASE_URL: apiUrl, ANTHROPIC_MODEL: model = "claude-haiku-4-5" } = process.env

if (!key) {
  console.log("ANTHROPIC_API_KEY is not set, so nothing was run. Set it to run this example against Anthropic.")
} else {
  const languageModel = AnthropicLanguageModel.model(model).pipe(
    Layer.provide(AnthropicClient.layer({ apiKey: Redacted.make(key), apiUrl })),
    Layer.provide(FetchHttpClient.layer)
  )
  await Effect.runPromise(Effect.provide(logAgent, languageModel))
}
